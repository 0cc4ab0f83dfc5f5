# A good CIFAR-10 network on two cores: see "Recipes" in docs/training.md.
# Get the data with scripts/download-cifar.sh.
model:
  arch: resnet14
  width: 1.5
  blocks: [1, 2, 2]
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
  warmup_epochs: 1
train:
  epochs: 25
eval:
  every: 5
