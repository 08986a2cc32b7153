"""Rigorous bounds on the error of a network, and on the straight pieces that a target takes."""
