# Any Optax transformation, by its dotted path. Further keys are its arguments.
_target_: null
