"""The decoding engine for weights on this machine."""
