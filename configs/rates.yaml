# Which rate suits BatchNorm? Three epochs of the long base, scored on a tenth of the training images
# that is held out. 4 runs.
base: cifar10-long.yaml
grid:
  norm.type: batch
  optim.lr: [0.025, 0.05, 0.1, 0.2]
  data.val_fraction: 0.1
  train.epochs: 3
report: {x: optim.lr}
