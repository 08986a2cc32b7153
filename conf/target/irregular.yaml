# A trend under a slow wave and a fast one.
name: irregular
expr: 0.5*x + 0.4*sin(7*x^2) + 0.1*cos(23*x)
domain: [0, 1]
