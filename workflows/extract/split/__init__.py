"""Several documents in one file: where each begins."""
