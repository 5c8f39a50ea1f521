# Each training, attack and scoring job goes to Slurm. Downloads and rendering stay on this machine.
executor: slurm
jobs: 50
# How long a file may take to show on a shared file system, in seconds.
latency-wait: 60

default-resources:
  mem_mb: 4000
  runtime: 30

# Sized for the preset `paper`. Times are in minutes. A training that runs out of time resumes from
# its last epoch when the run is started again.
set-resources:
  train: {gpu: 1, mem_mb: 12000, runtime: 720}
  attack: {gpu: 1, mem_mb: 12000, runtime: 240}
  score: {gpu: 1, mem_mb: 24000, runtime: 240}
  pictures: {gpu: 1, mem_mb: 12000, runtime: 30}
