# A U-Net on CamVid's street scenes: see docs/segmentation.md.
#   scripts/download-weights.sh timm/resnet18.a1_in1k
#   mpirun -np 2 build/cohort train configs/camvid.yaml
model:
  init: data/timm/resnet18.a1_in1k
  decoder: unet
  # Muon would spend most of its time on these four, the largest weights.
  freeze: [encoder.layer4.0.conv1, encoder.layer4.0.conv2, encoder.layer4.1.conv1, encoder.layer4.1.conv2]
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
  size: [128, 288]          # wide, since a narrow cut seldom reaches the image's sides
  augment: [crop, flip, color_jitter]
loss:
  dice: 1
  class_weights: [1.2, 1.1, 2.4, 1, 1.6, 1.3, 2.3, 2.3, 1.5, 2.6, 3.2]  # share of the pixels ^ -0.25
optim:
  type: muon
  nesterov: true
  lr: 4e-3                  # for the decoder
  pretrained_lr_scale: 0.35
schedule:
  warmup_epochs: 1
train:
  epochs: 44
eval:
  every: 22
