"""`Equals`: the sums that a schema declares between its numbers."""
