"""The local inference engine: batching, the prefix cache and constrained decoding, on transformers weights."""
