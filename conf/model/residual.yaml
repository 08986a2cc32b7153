# An MLP whose later layers add to their inputs, and whose output also sees x.
name: residual
_target_: uat.models.residual.Residual
