# With 2 images on each of 16 devices, which remedy recovers what BatchNorm loses?
# 30 runs.
base: cifar10-short.yaml
seeds: [0, 1, 2]
grid:
  remedy:
    - {norm.type: batch, eval.stats: [running, precise]}
    - {norm.type: sync, norm.sync_devices: 2}
    - {norm.type: sync, norm.sync_devices: 4}
    - {norm.type: sync, norm.sync_devices: 8}
    - {norm.type: renorm}
    - {norm.type: group}
    - {norm.type: layer}
    - {norm.type: instance}
    - {norm.type: rms}
    - {norm.type: none}
  batch.per_device: 2
  batch.devices: 16
report: {x: norm.type}
