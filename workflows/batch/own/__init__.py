"""What it takes for a workflow of the user's own to stand where extraction does."""
