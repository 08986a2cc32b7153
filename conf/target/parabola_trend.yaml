# A parabola with a linear trend.
name: parabola_trend
expr: x^2 + 0.5*x
domain: [-1, 1]
