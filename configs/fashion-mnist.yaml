# ResNet-8 with SyncBN on Fashion-MNIST, from Debian's dataset-fashion-mnist package.
#   mpirun -np 2 build/cohort train configs/fashion-mnist.yaml
model:
  arch: resnet8
norm:
  type: sync
batch:
  per_device: 16
  devices: 2
data:
  train: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
  val: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
  augment: [flip]
optim:
  lr: 0.05
schedule:
  type: cosine
  warmup_epochs: 0.05
train:
  epochs: 1
