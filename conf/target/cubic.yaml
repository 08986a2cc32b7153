# Two turning points.
name: cubic
expr: x^3 - x
domain: [-1.5, 1.5]
