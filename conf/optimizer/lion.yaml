# Optax's Lion.
name: lion
