"""The Flax models, activations, and the trained Network with its errors."""
