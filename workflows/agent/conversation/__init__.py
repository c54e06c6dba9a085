"""Storing a conversation, and showing it to the model."""
