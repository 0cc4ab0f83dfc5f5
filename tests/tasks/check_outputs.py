"""For test_targets.c: check_outputs.py RUN, for a run of NET on img/.

Compares `predict` with the ONNX export, and with the safetensors export in PyTorch. Compares its
heat maps with Grad-CAM there. It prints the largest differences as JSON.
"""

import json
import subprocess
import sys

import numpy as np
import onnxruntime
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file

checkpoint = f"{sys.argv[1]}/checkpoint.h5"
for name in ("out.onnx", "out.safetensors"):
    subprocess.check_output(["cohort", "export", checkpoint, name])
paths = [f"img/{i}.png" for i in range(24)]
command = ["cohort", "predict", checkpoint, *paths, "--heatmap", "--out=heat", "run.max_resident=5"]
rows = subprocess.check_output(command, text=True).splitlines()[1:]
predicted = np.array([row.split(",")[1:] for row in rows], float)
session = onnxruntime.InferenceSession("out.onnx")
metadata = session.get_modelmeta().custom_metadata_map
mean, std = (np.array(json.loads(metadata[key])) for key in ("cohort.mean", "cohort.std"))
images = np.stack([Image.open(path) for path in paths])
x = ((images / 255 - mean) / std).transpose(0, 3, 1, 2).astype(np.float32)
w = load_file("out.safetensors")


def norm(y: torch.Tensor, name: str) -> torch.Tensor:
    parts = ("running_mean", "running_var", "weight", "bias")
    return F.batch_norm(y, *(w[f"{name}.{part}"] for part in parts))


maps = norm(F.conv2d(torch.tensor(x), w["conv.weight"], None, 2, 1), "bn").relu().requires_grad_()
hidden = F.silu(norm(F.conv2d(maps.mean((2, 3), keepdim=True), w["mix.weight"]), "bn2"))
outputs = F.linear(hidden.flatten(1), w["fc.weight"], w["fc.bias"])
has_tags = metadata["cohort.task"] == "multilabel"
(gradient,) = torch.autograd.grad(
    (outputs.max(1).values if has_tags else outputs[:, 0]).sum(), maps
)
heat = (gradient.mean((2, 3), keepdim=True) * maps).sum(1, keepdim=True).relu().detach()
heat = F.interpolate(heat, (8, 8), mode="bilinear")[:, 0, :, :, None].numpy()
assert heat.any()
heat /= heat.max((1, 2), keepdims=True).clip(1e-30)
expected = (images + 255 * np.clip(1.5 - abs(4 * heat - [3, 2, 1]), 0, 1)) / 2
drawn = np.stack([Image.open(f"heat/{i}.heatmap.png") for i in range(24)])
differences = {"heat": abs(drawn - expected).max()}
for key, values in (("torch", outputs.detach()), ("onnx", session.run(None, {"input": x})[0])):
    values = 1 / (1 + np.exp(-np.array(values))) if has_tags else np.array(values)
    differences[key] = (abs(values - predicted) / abs(predicted).max(0)).max()
print(json.dumps({key: float(value) for key, value in differences.items()}))
