"""The checks on an agent's calls and claims."""
