# A Kolmogorov-Arnold network: each edge is a SiLU plus a cubic B-spline.
name: kan
_target_: uat.models.kan.Kan
intervals: 5 # of each spline
reach: 2.0 # its knots span ± this, which holds evenly spread, standardised inputs
smoothness: 4.0 # how firmly fits prefer smooth splines; 1 gives plain B-splines
