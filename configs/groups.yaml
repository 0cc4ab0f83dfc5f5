# How many groups suit GroupNorm? Three epochs of the long base, scored on a tenth of the training
# images that is held out. 5 runs.
base: cifar10-long.yaml
grid:
  norm.type: group
  norm.groups: [1, 2, 4, 8, auto]
  optim.lr: 0.025
  data.val_fraction: 0.1
  train.epochs: 3
report: {x: norm.groups}
