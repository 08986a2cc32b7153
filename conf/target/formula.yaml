# Your own: target=formula 'target.expr=exp(-x)*cos(9*x)' 'target.domain=[0,3]'
name: formula
