# checkpoint.h5 is this job after 6 steps, from Cohort 0.1.0. set.h5 is its `pack` of 48 generated
# images in three named classes. Every later release must read both, so they are never made again.
model: {arch: resnet8, width: 0.125}
batch.per_device: 16
data: {train: set.h5, val: set.h5, augment: [flip]}
optim.ema: 0.5
train.steps: 9
run: {dir: run, threads: 1}
