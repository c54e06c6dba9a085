"""PDFs and images."""
