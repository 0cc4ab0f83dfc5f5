# Which rate suits each remedy, at 2 images a device? Three epochs of the long base, scored on a tenth
# of the training images that is held out. 16 runs.
base: cifar10-long.yaml
grid:
  optim.lr: [0.025, 0.05, 0.1, 0.2]
  remedy:
    - {norm.type: group}
    - {norm.type: group, model.standardize_weights: true}
    - {norm.type: frn}
    - {norm.type: renorm}
  batch.per_device: 2
  batch.devices: 16
  data.val_fraction: 0.1
  train.epochs: 3
report: {x: optim.lr}
