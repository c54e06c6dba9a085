"""The prompt of an extraction, and the examples that it shows."""
