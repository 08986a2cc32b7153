# Optax's Muon: orthogonalised momentum for matrices, and Adam for the rest.
name: muon
