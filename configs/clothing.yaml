# Fine-tunes MobileNetV3-Small on photos of clothes: see docs/fine-tuning.md.
#   scripts/download-weights.sh timm/mobilenetv3_small_100.lamb_in1k
#   mpirun -np 2 build/cohort train configs/clothing.yaml
model:
  init: data/timm/mobilenetv3_small_100.lamb_in1k
  dropout: 0.2
norm:
  type: sync
batch:
  per_device: 16
  devices: 2
data:
  train: data/clothing/train
  val: data/clothing/val
  resize: [224, 224]  # the whole image, as a sleeve or a hem may decide
  augment: [flip]
loss:
  label_smoothing: 0.1
optim:
  type: adamw
  lr: 3e-3                  # for the new classifier
  pretrained_lr_scale: 0.1  # so 3e-4 for the rest
schedule:
  warmup_epochs: 0.5
train:
  epochs: 8
