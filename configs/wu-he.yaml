# Wu and He 2018 (arXiv 1803.08494): ResNet-50 on ImageNet and 8 devices, whose step batch and rate
# shrink with the images a device. docs/norms.md has their table. These 10 runs have not been run to
# their end here. What still differs: the score is the last epoch's, not the median of the last five;
# and they take their augmentation from fb.resnet.torch, whose lighting noise Cohort does not have.
base: imagenet-resnet50.yaml
grid:
  norm.type: [batch, group]
  batch.per_device: [32, 16, 8, 4, 2]
  batch.devices: 8
  data.augment: [[resized_crop, color_jitter, flip]]
  optim.decay_norm_and_bias: true
  schedule.warmup_epochs: 0
  schedule.milestones: [[30, 60, 90]]
  train.epochs: 100
report: {x: batch.per_device, series: norm.type}
