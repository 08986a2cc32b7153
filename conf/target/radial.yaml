# Depends only on the distance from the centre. target.params.d is the number of inputs.
name: radial
expr: exp(-2*sum(xi^2, d)/d)
domain: [-1, 1]
params: {d: 2}
