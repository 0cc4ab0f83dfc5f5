# The base of the quick sweeps: ResNet-8 for two epochs on CIFAR-10 at half its resolution, which
# takes half a minute on one core. docs/experiments.md says how to make the two data files.
model:
  arch: resnet8
data:
  train: data/cifar10-train.h5
  val: data/cifar10-test.h5
  resize: 16
  augment: [flip]
optim:
  lr: 0.05
  lr_reference_batch: 32
schedule:
  warmup_epochs: 0.1
train:
  epochs: 2
eval:
  every: 10
