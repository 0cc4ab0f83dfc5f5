# Fine-tunes an ImageNet ResNet-18 on a folder of images, 2 to a device: see docs/fine-tuning.md.
# It spells out the model and the mean and std, so model.init may be a hub folder or a bare file.
model:
  arch: resnet18
  init: data/resnet18.safetensors
  reset: [fc]
norm:
  type: sync
batch:
  per_device: 2
  devices: 16
data:
  train: data/photos/train
  val: data/photos/val
  resize: 64
  size: 64
  augment: [flip]
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
optim:
  type: adamw
  lr: 1e-3
  clip_norm: 5
schedule:
  warmup_epochs: 0.5
train:
  epochs: 3
