# The other reading of compositional_sine: 0.5 is a phase.
name: compositional_sine_phase
expr: sin(0.8*pi*(x^2 + 0.8*x + 1) + 0.5)
domain: [-3, 3]
