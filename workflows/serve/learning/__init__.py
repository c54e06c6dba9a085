"""Learning an extractor from the reviewers' corrections, while the server goes on answering."""
