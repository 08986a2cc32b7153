# Sine layers.
name: siren
_target_: uat.models.siren.Siren
omega: 6.0 # the highest first frequency, per standard deviation of an input
