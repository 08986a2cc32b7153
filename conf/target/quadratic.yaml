# The inner function of compositional_sine.
name: quadratic
expr: x^2 + 0.8*x + 1
domain: [-3, 3]
