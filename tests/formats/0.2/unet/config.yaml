model:
  arch: resnet18
  decoder: unet
  classes: 3
  blocks: [1, 1, 1, 1]
  width: 0.02
  preact: false
  zero_init_residual: false
  standardize_weights: false
  dropout: 0
  init: none
  freeze: []
norm:
  type: batch
  decoder: batch
  eps: 1.0e-05
  momentum: 0.1
  running_stats: mean
batch:
  per_device: 2
  devices: 1
  accumulate: 1
  interleave: false
data:
  train: scenes.h5
  val: scenes.h5
  val_fraction: none
  classes: [ground, box, edge]
  ignore_label: 9
  images: auto
  labels: auto
  image_folder: auto
  split: all
  split_column: auto
  val_images: auto
  val_labels: auto
  val_image_folder: auto
  val_split: all
  layout: nhwc
  background: none
  channels: 1
  order: shuffle
  augment: []
  mean: [0.323518]
  std: [0.230208]
  resize: native
  size: native
  exif_orientation: true
  skip_unreadable: false
loss:
  label_smoothing: 0
  class_weights: none
  average_over: step
  dice: 0
optim:
  type: sgd
  lr: 0.1
  lr_reference_batch: none
  momentum: 0
  nesterov: false
  weight_decay: 0.0001
  decay_norm_and_bias: true
  clip_norm: none
  ema: none
schedule:
  type: cosine
  warmup_epochs: 0
train:
  epochs: none
  steps: 4
  patience: none
  seed: 0
eval:
  every: 1
  stats: running
  best_by: miou
  precise_examples: 10000
  norm_batch: auto
  adapt_prior: 16
run:
  dir: unet
  threads: 1
  isa: auto
  precision: fp32
  max_resident: auto
  cache_mb: auto
  log_every: auto
  tensorboard: true
  checkpoint_every: auto
  stop_after_steps: 2
  max_minutes: none
  stall_minutes: 30
# Cohort worked these values out. It does so again if a KEY=VALUE override or a
# sweep changes a key that one depends on, but not if you edit that key above:
# then set the value to auto. A value that you edit counts as your own.
derived:
  model.classes: 3
  norm.decoder: batch
  norm.eps: 1.0e-05
  data.ignore_label: 9
  data.channels: 1
  data.mean: [0.323518]
  data.std: [0.230208]
