# Does a small norm batch harm fine-tuning? The step batch stays 32. 18 runs.
base: clothing.yaml
seeds: [0, 1, 2]
grid:
  train.epochs: [5]
  eval.every: [5]
  cell:
    - {norm.type: batch, batch.per_device: 32, batch.devices: 1}
    - {norm.type: batch, batch.per_device: 8, batch.devices: 4}
    - {norm.type: batch, batch.per_device: 4, batch.devices: 8}
    - {norm.type: batch, batch.per_device: 2, batch.devices: 16}
    - {norm.type: sync, batch.per_device: 2, batch.devices: 16}
    - {norm.type: frozen, batch.per_device: 2, batch.devices: 16}
report: {x: batch.per_device, series: norm.type}
