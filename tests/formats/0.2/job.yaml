# Cohort 0.2's cohort-f64 made this folder's files, which are never made again. stopped-run is this
# job after 4 steps, and finished-sweep is sweep.yaml, both less their larger files. The images are
# generated, and in each class 5.png is a copy of 4.png.
model: {arch: mlp, width: 0.01}
batch: {per_device: 2, devices: 2}
data: {train: images, val_fraction: 0.25, augment: [flip]}
optim: {type: adamw, ema: 0.9}
train.steps: 10
run: {threads: 1, log_every: 2}
