"""`python -m workflows.label`: choosing the next texts to label, and filling in their values."""
