# A good CIFAR-10 network on two cores: see "Recipes" in docs/training.md.
# Get the data with scripts/download-cifar.sh.
model:
  arch: resnet20
  width: 2
  blocks: [0, 1, 3]
batch:
  per_device: 32
  devices: 2
data:
  train: data/cifar-10-batches-bin
  val: data/cifar-10-batches-bin
  augment: [crop, flip]
loss:
  label_smoothing: 0.1
optim:
  lr: 0.1
  nesterov: true
  weight_decay: 5e-4
  decay_norm_and_bias: false
schedule:
  warmup_epochs: 3
train:
  epochs: 20
eval:
  every: 5
