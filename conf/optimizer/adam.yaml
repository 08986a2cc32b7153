# Optax's Adam.
name: adam
