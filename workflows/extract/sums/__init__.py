"""Mending a reply by the sums that its schema declares, with the numbers that the text itself prints."""
