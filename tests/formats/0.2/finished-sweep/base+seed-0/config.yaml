model:
  arch: mlp
  decoder: none
  classes: 2
  width: 0.01
  dropout: 0
  init: none
  freeze: []
norm:
  type: batch
  eps: 1.0e-05
  momentum: 0.1
  running_stats: mean
batch:
  per_device: 2
  devices: 2
  accumulate: 1
  interleave: false
data:
  train: images
  val: none
  val_fraction: 0.25
  classes: auto
  images: auto
  labels: auto
  image_folder: auto
  split: all
  split_column: auto
  layout: nhwc
  background: none
  channels: 3
  order: shuffle
  augment: [flip]
  mean: [0.469031, 0.462469, 0.384094]
  std: [0.242197, 0.243003, 0.227505]
  resize: native
  size: native
  exif_orientation: true
  skip_unreadable: false
loss:
  label_smoothing: 0
  class_weights: none
  average_over: step
optim:
  type: adamw
  lr: 0.1
  lr_reference_batch: none
  momentum: 0.9
  nesterov: false
  weight_decay: 0.0001
  decay_norm_and_bias: true
  clip_norm: none
  ema: 0.9
schedule:
  type: cosine
  warmup_epochs: 0
train:
  epochs: none
  steps: 10
  patience: none
  seed: 0
eval:
  every: 1
  stats: running
  best_by: top1
  precise_examples: 10000
  norm_batch: auto
  adapt_prior: 16
run:
  dir: "finished-sweep/base+seed-0"
  threads: 1
  isa: auto
  max_resident: auto
  cache_mb: auto
  log_every: 2
  tensorboard: true
  checkpoint_every: auto
  stop_after_steps: none
  max_minutes: none
  stall_minutes: 30
# Cohort worked these values out. It does so again if a KEY=VALUE override or a
# sweep changes a key that one depends on, but not if you edit that key above:
# then set the value to auto. A value that you edit counts as your own.
derived:
  model.classes: 2
  norm.eps: 1.0e-05
  data.channels: 3
  data.mean: [0.469031, 0.462469, 0.384094]
  data.std: [0.242197, 0.243003, 0.227505]
