# With dataset.points=200 dataset.noise=0.02, the noisy parabola of a Keras lesson.
name: parabola
expr: x^2
domain: [-0.5, 0.5]
