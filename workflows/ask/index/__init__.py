"""The index of clauses, on disk and in memory."""
