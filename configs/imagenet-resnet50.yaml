# Goyal et al. 2017 (arXiv 1706.02677): ResNet-50 on ImageNet with a step batch of 8192, for which
# they report the 23.6% error of a batch of 256 to within noise. It has not been run to its end here.
# What still differs: the classifier starts as PyTorch's does, not from N(0, 0.01), and its bias does
# not decay; and the score is the last epoch's, not the median of the last five.
model:
  arch: resnet50
  zero_init_residual: true
batch:
  per_device: 32
  devices: 256
data:
  train: data/imagenet/train
  val: data/imagenet/val
  size: 224                 # cropped from the original image
  augment: [resized_crop, flip]
  val_resize: 256
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
optim:
  lr: 0.1
  lr_reference_batch: 256
  momentum: 0.9
  nesterov: true
  weight_decay: 1e-4
  decay_norm_and_bias: false
schedule:
  type: step
  warmup_epochs: 5
  warmup_start: 0.1         # and from there to 3.2
  milestones: [30, 60, 80]
train:
  epochs: 90
