# What do few images a device do to a U-Net, and what cures it? The step batch stays 8.
# 18 runs.
base: camvid-short.yaml
seeds: [0, 1, 2]
grid:
  norm:
    - {norm.type: batch, batch.per_device: 8, batch.devices: 1}
    - {norm.type: batch, batch.per_device: 2, batch.devices: 4}
    - {norm.type: batch, batch.per_device: 1, batch.devices: 8}
    - {norm.type: sync, batch.per_device: 1, batch.devices: 8}
    - {norm.type: group, batch.per_device: 1, batch.devices: 8}
    - {norm.type: frozen, batch.per_device: 1, batch.devices: 8}
report:
  x: batch.per_device
  series: norm.type
  baseline: {norm.type: batch, batch.per_device: 8}
