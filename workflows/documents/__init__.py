"""Files in and out: documents as text with page and heading positions, and tables row by row."""
