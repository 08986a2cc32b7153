# Gaussians, each with its own centre and sharpness.
name: rbf
_target_: uat.models.rbf.Rbf
