# Why does Renorm not win back all that by-class-long.yaml costs BatchNorm? The steps are the same
# here. A device holds 8, 4 or 2 whole runs or, interleaved, one image of every run. 30 runs.
base: cifar10-short.yaml
seeds: [0, 1, 2]
grid:
  data.order: [by_class]
  data.class_run: [4]
  statistics:
    - {norm.type: batch, batch.per_device: 8, batch.devices: 4, batch.interleave: true}
    - {norm.type: batch, batch.per_device: 32, batch.devices: 1}
    - {norm.type: batch, batch.per_device: 16, batch.devices: 2}
    - {norm.type: batch, batch.per_device: 8, batch.devices: 4}
    - {norm.type: renorm, batch.per_device: 8, batch.devices: 4, batch.interleave: true}
    - {norm.type: renorm, batch.per_device: 32, batch.devices: 1}
    - {norm.type: renorm, batch.per_device: 16, batch.devices: 2}
    - {norm.type: renorm, batch.per_device: 8, batch.devices: 4}
    - {norm.type: renorm, batch.per_device: 8, batch.devices: 4, norm.momentum: 0.01}
    - {norm.type: renorm, batch.per_device: 8, batch.devices: 4, norm.rmax: 1000, norm.dmax: 1000}
report:
  x: batch.per_device
  baseline: {norm.type: batch, batch.interleave: true}
