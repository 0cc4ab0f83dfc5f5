# A good CIFAR-10 network on two cores: see "Recipes" in docs/training.md.
# Get the data with scripts/download-cifar.sh.
model:
  net: nets/cifar10-fast.yaml
  freeze: [whiten]
batch:
  per_device: 64
  devices: 4
data:
  train: data/cifar-10-batches-bin
  val: data/cifar-10-batches-bin
  augment: [{crop: {padding: 3}}, {flip: {alternate: true}}, {erase: {scale: [0.03, 0.2]}}]
loss:
  label_smoothing: 0.2
optim:
  type: muon
  lr: 5e-3
  momentum: 0.7
  nesterov: true
  weight_decay: 0.4
  decay_norm_and_bias: false
schedule:
  type: linear
  warmup_epochs: 0.3
train:
  epochs: 23
eval:
  every: 12
run:
  precision: bf16
