# Cohort 0.1.0's cohort-f64 made two folders from this config, which are never made again:
# stopped-run is this job after 4 steps, and finished-sweep is sweep.yaml, less its larger files.
model: {arch: mlp, width: 0.01, dropout: 0.25}
batch: {per_device: 4, devices: 2}
data: {train: set.h5, val_fraction: 0.25, augment: [flip]}
train.steps: 10
run: {threads: 1, log_every: 2}
