"""Turning a folder of documents into clauses."""
