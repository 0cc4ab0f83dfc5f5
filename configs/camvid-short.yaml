# The base of the segmentation experiments: CamVid at a quarter of its size, 8 whole images a step.
# See docs/experiments.md.
model:
  init: data/timm/resnet18.a1_in1k
  decoder: unet
batch:
  per_device: 8
data:
  train: data/camvid/train
  val: data/camvid/val
  ignore_label: 11
  resize: 90
  augment: [flip]
loss:
  class_weights: [1.2, 1.1, 3.4, 1, 2, 1.5, 3.2, 3.2, 1.8, 3.9, 5.2]
optim:
  type: adamw
  lr: 6e-3
  pretrained_lr_scale: 0.15
  clip_norm: 5
schedule:
  warmup_epochs: 1
train:
  epochs: 8
eval:
  every: 8
