# He et al. 2015 (arXiv 1512.03385): ResNet-20 on CIFAR-10, for which they report 8.75% error.
# Their two GPUs each normalised 64 images, and the rate fell at 32k and 48k of 64k steps.
# Get the data with scripts/download-cifar.sh. docs/experiments.md has our result.
model:
  arch: resnet20
batch:
  per_device: 64
  devices: 2
data:
  train: data/cifar-10-batches-bin
  val: data/cifar-10-batches-bin
  augment: [crop, flip]
optim:
  lr: 0.1
  momentum: 0.9
  weight_decay: 1e-4
schedule:
  type: step
  milestones: [82, 123]
train:
  steps: 64000
