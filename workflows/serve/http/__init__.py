"""What every request passes through: keys, limits, bodies and errors."""
