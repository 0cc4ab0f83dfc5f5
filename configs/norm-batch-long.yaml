# What does the norm batch alone do? The step batch stays 32, split over more and more devices.
# 12 runs.
base: cifar10-long.yaml
seeds: [0, 1, 2]
grid:
  split:
    - {batch.per_device: 32, batch.devices: 1}
    - {batch.per_device: 8, batch.devices: 4}
    - {batch.per_device: 4, batch.devices: 8}
    - {batch.per_device: 2, batch.devices: 16}
  eval.stats: [[running, precise]]
report:
  x: batch.per_device
  baseline: {batch.per_device: 32}
