# Levenberg-Marquardt from one start.
name: lm
