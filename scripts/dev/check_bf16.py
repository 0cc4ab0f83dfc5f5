#!/usr/bin/env python3
"""Checks that one step's bf16 gradients are about as close to float64 as torch.autocast's.

An error is the distance from PyTorch's float64 gradients, over their length. Cohort's may be at
most 1.5 times autocast's, both over all parameters together and for the median tensor. Cohort's
gradients are the change that one step of plain SGD at rate 1 makes. Needs torch, torchvision, h5py
and safetensors.
"""

import argparse
import copy
import os
import statistics
import sys
import tempfile
from pathlib import Path

import h5py
import torch
from benchmark_pytorch import make_model
from contenders import output_of, print_header, print_row
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

CASES = (("resnet20", 32, 32), ("resnet18", 64, 16), ("resnet50", 64, 16))  # size, batch
MOST_RATIO = 1.5
MOST_FP32_ERROR = 0.02  # above this the two sides do not compute the same step
MOST_AUTOCAST_ERROR = 0.6  # above this, gradients of zero would pass

Gradients = dict[str, Tensor]


def calm_model(arch: str) -> nn.Module:
    """With each branch's last γ at 1, rounding alone turns a deep net's gradients into noise."""
    model = make_model(arch)
    for block in model.modules():
        if hasattr(block, "bn2"):
            nn.init.constant_(getattr(block, "bn3", block.bn2).weight, 0.1)
    return model


def in_pytorch(model: nn.Module, pixels: Tensor, labels: Tensor, dtype: torch.dtype) -> Gradients:
    stored = torch.float32 if dtype == torch.bfloat16 else dtype
    model = copy.deepcopy(model).to(stored)
    images = (pixels.permute(0, 3, 1, 2).to(stored) / 255 - 0.5) / 0.25
    with torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16):
        loss = nn.functional.cross_entropy(model(images), labels)
    names, parameters = zip(*model.named_parameters(), strict=True)
    return dict(zip(names, torch.autograd.grad(loss, parameters), strict=True))


def in_cohort(cohort: str, folder: Path, precision: str, *keys: str) -> Gradients:
    run = folder / precision
    keys += (f"model.init={folder}/start.safetensors", f"data.train={folder}/set.h5")
    keys += ("data.mean=0.5", "data.std=0.25", "data.resize=native", "data.size=native")
    keys += ("optim.lr=1", "optim.momentum=0", "optim.weight_decay=0", "schedule.type=constant")
    keys += ("train.steps=1", f"run.precision={precision}", f"run.dir={run}", "run.threads=1")
    output_of([cohort, "train", os.devnull, *keys])
    output_of([cohort, "export", f"{run}/checkpoint.h5", f"{run}.safetensors"])
    start, end = load_file(folder / "start.safetensors"), load_file(f"{run}.safetensors")
    return {name: start[name].double() - end[name].double() for name in start}


def errors(gradients: Gradients, exact: Gradients) -> Tensor:
    """For each tensor."""
    return torch.stack([(gradients[name] - exact[name]).norm() for name in exact])


def check(cohort: str, folder: Path, arch: str, size: int, batch: int, seed: int) -> bool:
    torch.manual_seed(seed)
    model = calm_model(arch)
    pixels = torch.randint(128, (batch, size, size, 3)) + torch.randint(128, (batch, 1, 1, 3))
    labels = torch.arange(batch) % 10
    state = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
    save_file(state, folder / "start.safetensors")
    with h5py.File(folder / "set.h5", "w") as file:
        file["images"], file["labels"] = pixels.byte().numpy(), labels.numpy()

    exact = in_pytorch(model, pixels, labels, torch.float64)
    theirs = errors(in_pytorch(model, pixels, labels, torch.bfloat16), exact)
    keys = (
        f"model.arch={arch}",
        f"model.classes={len(state['fc.bias'])}",
        f"batch.per_device={batch}",
    )
    fp32, ours = (errors(in_cohort(cohort, folder, p, *keys), exact) for p in ("fp32", "bf16"))

    length = torch.stack([gradient.norm() for gradient in exact.values()]).norm()
    of_fp32, of_ours, of_theirs = (float(own.norm() / length) for own in (fp32, ours, theirs))
    by_tensor = (ours / theirs).tolist()
    ratios = (of_ours / of_theirs, statistics.median(by_tensor), max(by_tensor))
    name = f"{arch}, {size}×{size}, batch {batch}, seed {seed}"
    print_row(
        name, f"{of_fp32:.1e}", f"{of_ours:.3f}", f"{of_theirs:.3f}", *(f"{r:.2f}" for r in ratios)
    )
    is_telling = of_fp32 <= MOST_FP32_ERROR and of_theirs <= MOST_AUTOCAST_ERROR
    return is_telling and all(ratio <= MOST_RATIO for ratio in ratios[:2])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", nargs="?", default="build/cohort")
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    torch.set_num_threads(1)
    print_header(
        "Error", "Cohort fp32", "Cohort bf16", "autocast", "Ratio", "median tensor", "worst tensor"
    )
    passed = True
    for case in CASES:
        for seed in range(args.seeds):
            with tempfile.TemporaryDirectory() as folder:
                passed &= check(args.cohort, Path(folder), *case, seed)
    print("passed" if passed else "FAILED")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
