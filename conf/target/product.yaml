# Every input matters to every other. target.params.d is the number of inputs.
name: product
expr: prod(xi, d)
domain: [-1, 1]
params: {d: 2}
