"""Sequence taggers that are learnt from examples."""
