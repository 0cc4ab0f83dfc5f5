# unet is this job after 2 steps, and unet.safetensors is its export. scenes.h5 is the `pack` of six
# generated images with masks.
model: {arch: resnet18, blocks: [1, 1, 1, 1], width: 0.02, decoder: unet}
batch.per_device: 2
data: {train: scenes.h5, val: scenes.h5, classes: [ground, box, edge]}
optim.momentum: 0
train.steps: 4
run: {dir: unet, threads: 1}
