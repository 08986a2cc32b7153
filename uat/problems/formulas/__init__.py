"""Formulas as text: how they are read, and the arithmetics that evaluate them."""
