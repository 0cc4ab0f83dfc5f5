# Fine-tunes a model from the Hugging Face hub on a folder of photos: see docs/fine-tuning.md.
# Get it with `scripts/download-weights.sh timm/resnet18.a1_in1k`. The architecture, the image size
# and the mean and std come from its folder, and the classes from the photos' folders.
model:
  init: data/timm/resnet18.a1_in1k
data:
  train: data/photos/train
  val: data/photos/val
  augment: [resized_crop, flip]
optim:
  type: adamw
  lr: 1e-3
  clip_norm: 5
schedule:
  warmup_epochs: 0.5
train:
  epochs: 3
