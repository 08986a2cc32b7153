# An arc that is nearly straight.
name: sine
expr: sin(x)
domain: [0, 1]
