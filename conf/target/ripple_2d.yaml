# A smooth surface. The one pair serves both inputs.
name: ripple_2d
expr: sin(pi*x)*cos(pi*y)
domain: [-1, 1]
