"""One fit's mathematics."""

JACOBIAN_POINTS = 2048  # LM builds its Jacobian for this many points at a time
