# The base of the experiments at real size: ResNet-20 for 15 epochs on CIFAR-10.
# docs/experiments.md says how to make the two data files, and how the rate was chosen.
model:
  arch: resnet20
data:
  train: data/cifar10-train.h5
  val: data/cifar10-test.h5
  augment: [crop, flip]
optim:
  lr: 0.1
  weight_decay: 5e-4
schedule:
  warmup_epochs: 0.5
train:
  epochs: 15
eval:
  every: 3
