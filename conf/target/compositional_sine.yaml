# A sine of a quadratic, from Achuth Rao M V. Its formula lacks a parenthesis: here 0.5 is an offset.
name: compositional_sine
expr: sin(0.8*pi*(x^2 + 0.8*x + 1)) + 0.5
domain: [-3, 3]
