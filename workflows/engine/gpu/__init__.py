"""The fast path for NVIDIA GPUs, and the check that it must pass before it is used."""
