"""What stands behind a value: its source, its confidence and the adjustments made to it."""
