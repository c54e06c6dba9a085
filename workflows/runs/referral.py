"""Moved to review_entries.py."""

from workflows.runs.review_entries import UNREADABLE, item_id

__all__ = ["UNREADABLE", "item_id"]
