"""Writing an answer from the clauses that were found."""
