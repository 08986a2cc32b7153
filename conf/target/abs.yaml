# A kink at 0.
name: abs
expr: abs(x)
domain: [-1, 1]
