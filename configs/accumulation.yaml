# Does gradient accumulation make up for a small batch? Two devices reach a step batch of 32 in more
# and more micro-batches. 45 runs.
base: cifar10-short.yaml
seeds: [0, 1, 2]
grid:
  norm.type: [batch, sync, group]
  split:
    - {batch.per_device: 16, batch.accumulate: 1}
    - {batch.per_device: 8, batch.accumulate: 2}
    - {batch.per_device: 4, batch.accumulate: 4}
    - {batch.per_device: 2, batch.accumulate: 8}
    - {batch.per_device: 1, batch.accumulate: 16}
  batch.devices: 2
report: {x: batch.per_device, series: norm.type}
