"""Extraction as parts of a LlamaIndex program: a metadata extractor and a tool."""
