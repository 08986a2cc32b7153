# One full period.
name: sine_period
expr: sin(2*pi*x)
domain: [0, 1]
