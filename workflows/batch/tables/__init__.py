"""Results as tables: their columns, writing them, and reading a corrected table back."""
