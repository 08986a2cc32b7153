# Optax's L-BFGS from one start.
name: lbfgs
