# What does the norm batch alone do? The step batch stays 32, split over more and more devices.
# 54 runs.
base: cifar10-short.yaml
seeds: [0, 1, 2]
grid:
  norm.type: [batch, sync, group]
  split:
    - {batch.per_device: 32, batch.devices: 1}
    - {batch.per_device: 16, batch.devices: 2}
    - {batch.per_device: 8, batch.devices: 4}
    - {batch.per_device: 4, batch.devices: 8}
    - {batch.per_device: 2, batch.devices: 16}
    - {batch.per_device: 1, batch.devices: 32}
report: {x: batch.per_device, series: norm.type}
