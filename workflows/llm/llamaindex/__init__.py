"""Tenon as a LlamaIndex LLM, and a LlamaIndex LLM as a Backend."""
