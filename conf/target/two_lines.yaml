# One kink: two ReLUs are exact.
name: two_lines
expr: where(x >= 0, x + 0.5, -2*x + 0.5)
domain: [-1, 1]
