# Runge's function: analytic, yet polynomials through even points diverge on it.
name: runge
expr: 1/(1 + 25*x^2)
domain: [-1, 1]
