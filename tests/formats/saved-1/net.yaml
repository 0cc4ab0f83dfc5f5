# cohort_format 1
layers:
  - {name: module.stem, kind: conv, out_channels: 4, kernel_size: 3, padding: 1}
  - {name: module.decoder.0, kind: norm, eps: 0.001}
  - {kind: silu}
  - {name: module.decoder.2, kind: conv, out_channels: 4, kernel_size: 3, stride: 2, bias: false}
  - {name: module.decoder.3, kind: norm, affine: false}
  - {kind: adaptive_avg_pool}
  - {name: module.fc, kind: linear, out_features: 6}
  - {kind: relu}
  - {name: module.out, kind: linear, out_features: 1, bias: false}
unused:
  module.seen: [2]
  module.mask: [2]
