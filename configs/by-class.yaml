# What if a batch is no independent sample, but four runs of 8 images of one class?
# 18 runs.
base: cifar10-short.yaml
seeds: [0, 1, 2]
grid:
  norm.type: [batch, renorm, group]
  order:
    - {data.order: shuffle}
    - {data.order: by_class, data.class_run: 8}
report: {x: norm.type, series: data.order}
