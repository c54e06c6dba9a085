"""Loading a model's weights, and its forward pass."""
