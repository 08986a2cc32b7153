"""One fit's mathematics."""
