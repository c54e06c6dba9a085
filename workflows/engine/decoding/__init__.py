"""Turning one request into tokens, under its grammar."""
