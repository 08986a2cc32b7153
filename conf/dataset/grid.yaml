# Even points that include the ends; with several inputs, low-discrepancy points.
name: grid
