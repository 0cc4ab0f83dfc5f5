# A U-Net on CamVid's street scenes: see docs/segmentation.md.
#   scripts/download-weights.sh timm/resnet18.a1_in1k
#   mpirun -np 2 build/cohort train configs/camvid.yaml
model:
  init: data/timm/resnet18.a1_in1k
  decoder: unet
norm:
  type: sync
batch:
  per_device: 4
  devices: 2
data:
  train: data/camvid/train
  val: data/camvid/val
  classes: [Sky, Building, Pole, Road, Pavement, Tree, SignSymbol, Fence, Car, Pedestrian, Bicyclist]
  ignore_label: 11
  resize: 270
  size: 192
  augment: [crop, flip, color_jitter]
loss:
  dice: 1
  class_weights: [1.2, 1.1, 3.4, 1, 2, 1.5, 3.2, 3.2, 1.8, 3.9, 5.2]  # share of the pixels ^ -0.35
optim:
  type: adamw
  lr: 6e-3                  # for the decoder
  pretrained_lr_scale: 0.15
schedule:
  warmup_epochs: 1
train:
  epochs: 46
eval:
  every: 16
