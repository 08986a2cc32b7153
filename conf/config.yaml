# What every command starts from. `uat sweep --cfg job` prints every key with its value. The keys,
# their types and their defaults are those of the Python interface: see uat/cli/schemas.py.
defaults:
  - _self_
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

# Hydra writes nothing of its own: each launch's config is kept in `out`.
hydra:
  output_subdir: null
  job:
    name: uat
    chdir: false
    config:
      override_dirname:
        exclude_keys: [out]  # so that `out` can be made of it
  sweep:
    subdir: .
