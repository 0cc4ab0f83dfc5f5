# The net of cifar10-fast.yaml, after Keller Jordan's airbench, but narrower and deeper.
layers:
  # Fixed cosine filters and a norm whiten each 2×2 patch.
  - {name: whiten, kind: conv, out_channels: 24, kernel_size: 2, bias: false, init: dct}
  - {name: bn0, kind: norm, affine: false, eps: 5e-4}
  - {kind: silu}
  # To 16×16.
  - {name: stage1.conv1, kind: conv, out_channels: 64, kernel_size: 3, padding: 1, bias: false}
  - {kind: max_pool, kernel_size: 3, stride: 2, padding: 1}
  - {name: stage1.bn1, kind: norm}
  - {kind: silu}
  - {name: stage1.conv2, kind: conv, out_channels: 64, kernel_size: 3, padding: 1, bias: false}
  - {name: stage1.bn2, kind: norm}
  - {kind: silu}
  # To 8×8.
  - {name: stage2.conv1, kind: conv, out_channels: 128, kernel_size: 3, padding: 1, bias: false}
  - {kind: max_pool, kernel_size: 3, stride: 2, padding: 1}
  - {name: stage2.bn1, kind: norm}
  - {name: stage2.act1, kind: silu}
  - {name: stage2.conv2, kind: conv, out_channels: 128, kernel_size: 3, padding: 1, bias: false}
  - {name: stage2.bn2, kind: norm}
  - {kind: silu}
  - {name: stage2.conv3, kind: conv, out_channels: 128, kernel_size: 3, padding: 1, bias: false}
  - {name: stage2.bn3, kind: norm}
  - {name: stage2.act3, kind: silu}
  - {kind: add, inputs: [stage2.act3, stage2.act1]}
  # To 4×4.
  - {name: stage3.conv1, kind: conv, out_channels: 256, kernel_size: 3, padding: 1, bias: false}
  - {kind: max_pool, kernel_size: 3, stride: 2, padding: 1}
  - {name: stage3.bn1, kind: norm}
  - {name: stage3.act1, kind: silu}
  - {name: stage3.conv2, kind: conv, out_channels: 256, kernel_size: 3, padding: 1, bias: false}
  - {name: stage3.bn2, kind: norm}
  - {kind: silu}
  - {name: stage3.conv3, kind: conv, out_channels: 256, kernel_size: 3, padding: 1, bias: false}
  - {name: stage3.bn3, kind: norm}
  - {name: stage3.act3, kind: silu}
  - {kind: add, inputs: [stage3.act3, stage3.act1]}
  - {kind: adaptive_max_pool}
  - {name: fc, kind: linear, out_features: classes, gain: 0.3}
