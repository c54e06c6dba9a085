"""Shapes and tools as llguidance grammars."""
