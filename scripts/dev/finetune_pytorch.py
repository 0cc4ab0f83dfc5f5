#!/usr/bin/env python3
"""A fine-tuning recipe in plain PyTorch, to set beside Cohort's score and time.

    scripts/dev/finetune_pytorch.py configs/clothing.yaml data/clothing/test

It follows the keys that photos.yaml and clothing.yaml use. Like Cohort it evaluates after each
epoch and keeps the best weights. It draws other random numbers, and saves no checkpoints.
"""

import argparse
import copy
import json
import math
import time
from pathlib import Path
from typing import Any

import timm
import torch
import yaml
from safetensors.torch import load_file
from schedules import warmup_cosine
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

Recipe = dict[str, dict[str, Any]]
WEIGHT_DECAY = 1e-4  # Cohort's default


class Network(nn.Module):
    """A hub model with a fresh head, which takes bytes and normalises them."""

    def __init__(self, recipe: Recipe, classes: int) -> None:
        super().__init__()
        folder = Path(recipe["model"]["init"])
        hub = json.loads((folder / "config.json").read_text())
        dropout = recipe["model"].get("dropout", 0)
        self.model: Any = timm.create_model(hub["architecture"], drop_rate=dropout)
        self.model.load_state_dict(load_file(folder / "model.safetensors"))
        self.model.reset_classifier(classes)
        self.normalize = v2.Normalize(hub["pretrained_cfg"]["mean"], hub["pretrained_cfg"]["std"])
        self.norms = [one for one in self.modules() if isinstance(one, nn.BatchNorm2d)]

    def forward(self, images: torch.Tensor) -> Any:
        images = images.contiguous(memory_format=torch.channels_last)
        return self.model(self.normalize(images / 255))


def read(folder: str, size: list[int]) -> TensorDataset:
    """Decodes each image once, as Cohort's cache does."""
    images = ImageFolder(folder, v2.Compose([v2.Resize(size), v2.PILToTensor()]))
    return TensorDataset(torch.stack([image for image, _ in images]), torch.tensor(images.targets))


@torch.no_grad()
def evaluate(model: nn.Module, data: TensorDataset) -> tuple[float, float]:
    """Returns the loss and the top-1 accuracy in percent."""
    model.eval()
    loss, correct, count = 0.0, 0, 0
    for images, labels in DataLoader(data, 32):
        logits = model(images)
        loss += functional.cross_entropy(logits, labels, reduction="sum").item()
        correct += int((logits.argmax(1) == labels).sum())
        count += len(labels)
    return loss / count, 100 * correct / count


def train(model: Network, recipe: Recipe, data: TensorDataset, val: TensorDataset) -> None:
    """Leaves the model with the best epoch's weights."""
    batch, optim, epochs = recipe["batch"], recipe["optim"], recipe["train"]["epochs"]
    loader = DataLoader(data, batch["per_device"] * batch["devices"], shuffle=True, drop_last=True)
    frozen = nn.ModuleList(model.norms if recipe["norm"]["type"] == "frozen" else [])
    frozen.requires_grad_(False)
    head = list(model.model.get_classifier().parameters())
    rest = [p for p in model.parameters() if p.requires_grad and all(p is not h for h in head)]
    rate = float(optim["lr"])
    groups = [{"params": head}, {"params": rest, "lr": rate * optim["pretrained_lr_scale"]}]
    optimizer = torch.optim.AdamW(groups, rate, weight_decay=WEIGHT_DECAY, fused=True)
    warmup = round(recipe["schedule"]["warmup_epochs"] * len(loader))
    schedule = warmup_cosine(optimizer, warmup, epochs * len(loader))
    smoothing = recipe.get("loss", {}).get("label_smoothing", 0)
    best_merit, best_weights = -math.inf, model.state_dict()
    for epoch in range(1, epochs + 1):
        model.train()
        frozen.eval()
        for images, labels in loader:
            flipped = torch.rand(len(images)) < 0.5
            images[flipped] = images[flipped].flip(3)
            optimizer.zero_grad()
            functional.cross_entropy(model(images), labels, label_smoothing=smoothing).backward()
            if "clip_norm" in optim:
                nn.utils.clip_grad_norm_(model.parameters(), optim["clip_norm"])
            optimizer.step()
            schedule.step()
        loss, top1 = evaluate(model, val)
        print(f"epoch {epoch}: validation loss {loss:.3f}, top-1 {top1:.1f}%", flush=True)
        merit = -loss if recipe.get("eval", {}).get("best_by") == "loss" else top1
        if merit > best_merit:
            best_merit, best_weights = merit, copy.deepcopy(model.state_dict())
    model.load_state_dict(best_weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config", type=Path)
    parser.add_argument("test")
    args = parser.parse_args()
    start, cpu_start = time.perf_counter(), time.process_time()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)

    recipe = yaml.safe_load(args.config.read_text())
    keys = recipe["data"]
    data = read(keys["train"], keys["resize"])
    if "val" in keys:
        val = read(keys["val"], keys["resize"])
    else:
        held_out = torch.arange(len(data)) % round(1 / keys["val_fraction"]) == 0
        data, val = TensorDataset(*data[~held_out]), TensorDataset(*data[held_out])
    model = Network(recipe, int(data.tensors[1].max()) + 1).to(memory_format=torch.channels_last)
    train(model, recipe, data, val)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    print(f"trained in {seconds:.0f} s, with {cpu_seconds:.0f} s of processor time", flush=True)
    loss, top1 = evaluate(model, read(args.test, keys["resize"]))
    print(f"test loss {loss:.3f}, top-1 {top1:.2f}%")


if __name__ == "__main__":
    main()
