# Your own: target=formula 'target.expr=exp(-x)*cos(9*x)' 'target.domain=[0,3]'
# On part of the domain: 'target.expr=sqrt(1-x^2-y^2)' 'target.region=x^2+y^2<=0.9'
name: formula
