# Varies along one direction only. target.params.d is the number of inputs.
name: ridge
expr: sin(pi*sum(xi, d)/d)
domain: [-1, 1]
params: {d: 2}
