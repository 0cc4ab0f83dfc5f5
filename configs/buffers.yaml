# How much of a score is in the buffers? The same weights under four kinds of statistics, on clean
# images and on a hazy copy from scripts/corrupt.py. 6 runs.
base: cifar10-short.yaml
seeds: [0, 1, 2]
grid:
  data.val: [data/cifar10-test.h5, data/cifar10-test-hazy.h5]
  eval.stats: [[running, reset, precise, adapt]]
report: {x: data.val}
