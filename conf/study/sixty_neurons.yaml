# python scripts/study.py sixty_neurons
# Expected: for max error 0.01, 2, 3, about 11 and 24 sigmoids suffice on the four domains, and one
# ReLU layer needs at least 13, 89 and 241 on the last three. Adam stalls on the wide ones.
summary: Does sin(0.8π(x²+0.8x+1))+0.5 need 60 sigmoids, and would depth cure that?
assumed: [reading, domains, tolerances, most_neurons, adam, figure, depth]

reading: offset # of the 0.5, where the source lacks a parenthesis: offset or phase
domains: [[0, 1], [-1, 1], [-3, 3], [-5, 5]]
tolerances: [0.1, 0.01, 0.001] # max errors
most_neurons: 100
adam: # the textbook recipe: Glorot weights, raw inputs, mean squared error
  width: [1, 2, 3, 4, 6, 8, 12, 16, 24, 40, 60, 100]
  seed: 0..2
  steps: 10000
  lr: 0.01
figure:
  domain: [-3, 3]
depth:
  domains: [[-3, 3], [-5, 5]]
  tolerance: 0.01
  inner_width: 2 # of the network for the quadratic
  most_neurons: 30
