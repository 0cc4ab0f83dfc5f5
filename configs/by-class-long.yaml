# What if the images that share statistics are no independent sample? A step is 8 runs of 4 images
# of one class, the same in every cell. Each of 4 devices takes two whole runs or, interleaved,
# one image of every run. 9 runs.
base: cifar10-long.yaml
seeds: [0, 1, 2]
grid:
  data.order: [by_class]
  data.class_run: [4]
  batch.per_device: [8]
  batch.devices: [4]
  statistics:
    - {norm.type: batch, batch.interleave: true, eval.stats: [running, precise]}
    - {norm.type: batch, batch.interleave: false, eval.stats: [running, precise]}
    - {norm.type: renorm, batch.interleave: false}
report:
  x: norm.type
  series: batch.interleave
  baseline: {batch.interleave: true}
