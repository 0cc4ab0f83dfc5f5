# What do fewer images a device do to BatchNorm, SyncBN and GroupNorm, with the step batch held at
# 32? Twelve runs of one epoch on Fashion-MNIST.
#   mpirun -np 2 build/cohort sweep configs/demo.yaml
base: fashion-mnist.yaml
grid:
  norm.type: [batch, sync, group]
  split:
    - {batch.per_device: 32, batch.devices: 1}
    - {batch.per_device: 4, batch.devices: 8}
    - {batch.per_device: 2, batch.devices: 16}
    - {batch.per_device: 1, batch.devices: 32}
report: {x: batch.per_device, series: norm.type}
