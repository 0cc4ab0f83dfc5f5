model:
  arch: mlp
  classes: 3
  width: 0.01
  dropout: 0.25
  init: none
  freeze: []
norm:
  type: layer
  eps: 1.0e-05
batch:
  per_device: 4
  devices: 2
  accumulate: 1
data:
  train: set.h5
  val: none
  val_fraction: 0.25
  channels: 3
  order: shuffle
  augment: [flip]
  mean: [0.425803, 0.492998, 0.515125]
  std: [0.107228, 0.120674, 0.130815]
  resize: native
  size: native
  exif_orientation: true
  skip_unreadable: false
loss:
  label_smoothing: 0
  class_weights: none
optim:
  type: sgd
  lr: 0.1
  lr_reference_batch: none
  momentum: 0.9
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
  steps: 10
  seed: 0
eval:
  every: 1
  stats: running
run:
  dir: "finished-sweep/norm.type-layer+seed-0"
  threads: 1
  isa: auto
  max_resident: auto
  cache_mb: auto
  log_every: 2
  checkpoint_every: auto
  stop_after_steps: none
  max_minutes: none
  stall_minutes: 30
