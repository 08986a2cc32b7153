# Two kinks: up, down and up again.
name: three_lines
expr: piecewise(x < -0.3, 2*x + 1.1, x < 0.4, 0.2 - x, 1.5*x - 0.8)
domain: [-1, 1]
