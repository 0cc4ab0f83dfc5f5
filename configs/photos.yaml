# Fine-tunes an ImageNet ResNet-50 on a folder of photos: see docs/fine-tuning.md.
#   scripts/download-weights.sh timm/resnet50.a1_in1k
#   build/cohort train configs/photos.yaml data.train=FOLDER
# The architecture and the mean and std come with the weights, and the classes from the folder.
model:
  init: data/timm/resnet50.a1_in1k
norm:
  type: frozen
batch:
  per_device: 8
  devices: 2
data:
  train: data/photos/train
  val_fraction: 0.1
  resize: [128, 128]  # the whole image, as the object may be at one side
  augment: [flip]
optim:
  type: adamw
  lr: 5e-3                   # for the new classifier
  pretrained_lr_scale: 0.04  # so 2e-4 for the rest
  clip_norm: 5
schedule:
  warmup_epochs: 0.5
train:
  epochs: 3
eval:
  best_by: loss
