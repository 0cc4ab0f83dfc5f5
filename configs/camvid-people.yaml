# The people in CamVid, about 1% of its pixels, against the rest: see docs/segmentation.md.
#   scripts/download-weights.sh timm/resnet18.a1_in1k
#   build/cohort train configs/camvid-people.yaml
model:
  init: data/timm/resnet18.a1_in1k
  decoder: unet
  # Muon would spend most of its time on these four, the largest weights.
  freeze: [encoder.layer4.0.conv1, encoder.layer4.0.conv2, encoder.layer4.1.conv1, encoder.layer4.1.conv2]
batch:
  per_device: 8
data:
  train: data/camvid/train
  val: data/camvid/val
  foreground: [9, 10]       # pedestrians and bicyclists
  ignore_label: 11
  size: 128                 # at full resolution, since most people are a few pixels wide
  augment: [{crop: {padding: 0, foreground: 0.5}}, flip, color_jitter]
loss:
  dice: 1
optim:
  type: muon
  nesterov: true
  lr: 3e-3                  # for the decoder
  pretrained_lr_scale: 0.3
schedule:
  warmup_epochs: 1
train:
  epochs: 10
eval:
  every: 5
  best_by: foreground_iou
