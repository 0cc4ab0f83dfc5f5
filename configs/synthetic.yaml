# ResNet-20 on generated 32×32 images: needs no data, for `bench` and for trying things out.
model:
  arch: resnet20
data:
  train: synthetic
  val: synthetic
train:
  epochs: 20
