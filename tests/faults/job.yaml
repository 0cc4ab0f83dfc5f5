# A tiny job with every kind of state that a resume must restore. Checkpoints fall inside epochs.
model: {arch: resnet8, width: 0.25, dropout: 0.1}
norm.type: sync
batch: {per_device: 8, devices: 2}
data:
  train: synthetic
  val: synthetic
  synthetic: {examples: 128, size: 8, classes: 4}
  augment: [crop, flip, mixup]
optim.ema: 0.9
train.steps: 64
run: {dir: run, threads: 1, log_every: 1, checkpoint_every: 5}
