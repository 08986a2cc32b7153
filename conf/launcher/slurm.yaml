# @package _global_
# One Slurm array task for each job and shard. Change any key: hydra.launcher.partition=gpu.
defaults:
  - override /hydra/launcher@_global_.hydra.launcher: submitit_slurm

launcher: slurm

hydra:
  launcher:
    gpus_per_node: 1
    cpus_per_task: 4
    mem_gb: 16
    timeout_min: 240
    # A task that is preempted or reaches its time limit is requeued, and goes on from what it
    # has saved. This bounds the requeues at the time limit.
    max_num_timeout: 20
