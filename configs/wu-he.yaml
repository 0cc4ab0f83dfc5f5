# What happens under Wu and He's protocol, where the devices are held, so that the step batch and the
# rate shrink with the images a device? 24 runs.
base: cifar10-short.yaml
seeds: [0, 1, 2]
grid:
  norm.type: [batch, group]
  batch.per_device: [32, 8, 4, 2]
  batch.devices: 4
report: {x: batch.per_device, series: norm.type}
