# Do more epochs close GroupNorm's gap? Two cells of remedies-long.yaml, for twice as long. 2 runs.
base: cifar10-long.yaml
seeds: [0]
grid:
  train.epochs: [30]
  remedy:
    - {norm.type: group, batch.per_device: 2, batch.devices: 16, optim.lr: 0.05}
    - {norm.type: batch, batch.per_device: 32, batch.devices: 1}
report:
  x: norm.type
  baseline: {batch.per_device: 32}
