# With 2 images on each of 16 devices, which remedy scores as BatchNorm does on all 32?
# remedy-rates.yaml chose the rates: all but GroupNorm's are the base's. 18 runs.
base: cifar10-long.yaml
seeds: [0, 1, 2]
grid:
  remedy:
    - {norm.type: batch, batch.per_device: 32, batch.devices: 1, eval.stats: [running, precise]}
    - {norm.type: batch, batch.per_device: 2, batch.devices: 16, eval.stats: [running, precise]}
    - {norm.type: renorm, batch.per_device: 2, batch.devices: 16}
    - {norm.type: group, batch.per_device: 2, batch.devices: 16, optim.lr: 0.05}
    - {norm.type: group, batch.per_device: 2, batch.devices: 16, model.standardize_weights: true}
    - {norm.type: frn, batch.per_device: 2, batch.devices: 16}
report:
  x: norm.type
  baseline: {batch.per_device: 32}
