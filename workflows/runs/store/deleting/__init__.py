"""Deleting from the store: by id, by age, and from the tasks beside it."""
