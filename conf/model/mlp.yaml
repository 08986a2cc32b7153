# Dense layers with the chosen activation.
name: mlp
