"""Formulas and callables: their samples, poles, rough places and worst points."""
