# Independent random points.
name: uniform
spacing: random
