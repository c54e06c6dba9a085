"""Labelled examples as people have them: rows of a table, and values that were booked for files."""
