# Optax's gradient descent, with optional momentum.
name: sgd
