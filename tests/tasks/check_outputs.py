"""For test_targets.c: check_outputs.py RUN LIST, for a run of NET on img/.

Compares `predict` with the ONNX export, and with the safetensors export in PyTorch. Compares its
heat maps, and the report's, with Grad-CAM there. It prints the largest differences as JSON.
"""

import base64
import io
import json
import re
import subprocess
import sys
from pathlib import Path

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


def grad_cam(explained: torch.Tensor) -> np.ndarray:
    (gradient,) = torch.autograd.grad(explained.sum(), maps, retain_graph=True)
    heat = (gradient.mean((2, 3), keepdim=True) * maps).sum(1, keepdim=True).relu().detach()
    level = F.interpolate(heat, (8, 8), mode="bilinear")[:, 0, :, :, None].numpy()
    level /= level.max((1, 2), keepdims=True).clip(1e-30)
    return (images + 255 * np.clip(1.5 - abs(4 * level - [3, 2, 1]), 0, 1)) / 2


expected = grad_cam(outputs.max(1).values if has_tags else outputs[:, 0])
assert abs(expected - grad_cam(0 * outputs)).any()
drawn = np.stack([Image.open(f"heat/{i}.heatmap.png") for i in range(24)])
differences = {"heat": abs(drawn - expected).max()}

# The page of mistakes explains an output on the side to which it leans.
subprocess.check_output(["cohort", "report", sys.argv[1], f"data.val={sys.argv[2]}"])
names = json.loads(metadata["cohort.classes"])
middle = (
    0 if has_tags else np.loadtxt(sys.argv[2], delimiter=",", skiprows=1, usecols=(1, 2)).mean(0)
)
leanings, signs = outputs - torch.tensor(middle), set()
figure = r'base64,([^"]*)"><figcaption><b>(?:no )?([a-z ]*[a-z]).*?<small>(\d+)'
for png, name, stem in re.findall(figure, Path(sys.argv[1], "images.html").read_text(), re.S):
    leaning = leanings[int(stem), names.index(name)]
    signs.add(bool(leaning > 0))
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(png))))
    error = abs(picture - grad_cam(leaning.abs())[int(stem)]).max()
    differences["heat"] = max(differences["heat"], error)
assert False in signs
for key, values in (("torch", outputs.detach()), ("onnx", session.run(None, {"input": x})[0])):
    values = 1 / (1 + np.exp(-np.array(values))) if has_tags else np.array(values)
    differences[key] = (abs(values - predicted) / abs(predicted).max(0)).max()
print(json.dumps({key: float(value) for key, value in differences.items()}))
