# 1/x, divided by 10 so that a tanh output can reach it.
name: reciprocal
expr: 0.1/x
domain: [0.1, 1]
