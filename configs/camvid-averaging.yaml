# Does it matter whether the loss is averaged over the step's pixels, or over each device's?
# scripts/thin_masks.py makes the training set, whose masks ignore very unequal shares of their pixels.
# 6 runs.
base: camvid-short.yaml
seeds: [0, 1, 2]
grid:
  loss.average_over: [step, device]
  data.train: data/camvid/thinned
  norm.type: sync
  batch.per_device: 1
  batch.devices: 8
report:
  x: loss.average_over
  baseline: {loss.average_over: step}
