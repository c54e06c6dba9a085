"""Graphs and records as HTML. `draw` writes pages with it, and a recorded run shows itself with it."""
