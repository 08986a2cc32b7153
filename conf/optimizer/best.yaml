# A search over starts and methods, for the lowest error that it can find at each width.
name: best
