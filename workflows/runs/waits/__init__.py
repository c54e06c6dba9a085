"""Runs that wait for a person: their questions, saving them, and going on with them."""
