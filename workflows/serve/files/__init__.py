"""Uploaded files: making a job's rows of them, showing their pages, and giving the results back as a table."""
