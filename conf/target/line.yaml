# One straight piece.
name: line
expr: x + 0.5
domain: [0, 1]
