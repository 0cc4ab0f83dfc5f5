#!/usr/bin/env python3
"""The recipe of configs/photos.yaml in plain PyTorch, to set beside Cohort's score and time.

    scripts/dev/finetune_pytorch.py data/timm/resnet50.a1_in1k data/photos/train cifar10/test

Like Cohort it holds out a tenth of each class, evaluates after each epoch and keeps the weights
with the lowest loss. It draws other random numbers, and saves no checkpoints.
"""

import argparse
import copy
import json
import math
import time
from pathlib import Path

import torch
import torchvision
from safetensors.torch import load_file
from schedules import warmup_cosine
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, Subset
from torchvision import transforms
from torchvision.datasets import ImageFolder

SIZE, BATCH, EPOCHS, WARMUP_EPOCHS = 128, 16, 3, 0.5
LR, PRETRAINED_LR_SCALE, WEIGHT_DECAY, CLIP_NORM = 5e-3, 0.04, 1e-4, 5
HOLD_OUT_EVERY = 10


def pretrained_model(folder: Path, architecture: str, classes: int) -> nn.Module:
    model = torchvision.models.get_model(architecture)
    model.load_state_dict(load_file(folder / "model.safetensors"))
    model.fc = nn.Linear(model.fc.in_features, classes)
    # norm.type=frozen: the model stays in eval mode, and the norms' parameters do not learn.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.requires_grad_(False)
    return model.eval().to(memory_format=torch.channels_last)


@torch.no_grad()
def evaluate(model: nn.Module, data: torch.utils.data.Dataset) -> tuple[float, float]:
    """Returns the loss and the top-1 accuracy in percent."""
    loss, correct, count = 0.0, 0, 0
    for images, labels in DataLoader(data, BATCH):
        logits = model(images.to(memory_format=torch.channels_last))
        loss += functional.cross_entropy(logits, labels, reduction="sum").item()
        correct += int((logits.argmax(1) == labels).sum())
        count += len(labels)
    return loss / count, 100 * correct / count


def train(model: nn.Module, data: Subset, held_out: Subset) -> None:
    """Leaves the model with the best epoch's weights."""
    loader = DataLoader(data, BATCH, shuffle=True, drop_last=True)
    steps, warmup = EPOCHS * len(loader), round(WARMUP_EPOCHS * len(loader))

    trained = {name: p for name, p in model.named_parameters() if p.requires_grad}
    head = [trained.pop("fc.weight"), trained.pop("fc.bias")]
    groups = [{"params": head}, {"params": list(trained.values()), "lr": LR * PRETRAINED_LR_SCALE}]
    optimizer = torch.optim.AdamW(groups, LR, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = warmup_cosine(optimizer, warmup, steps)
    best_loss, best_weights = math.inf, model.state_dict()
    for epoch in range(1, EPOCHS + 1):
        for images, labels in loader:
            optimizer.zero_grad()
            logits = model(images.to(memory_format=torch.channels_last))
            functional.cross_entropy(logits, labels).backward()
            nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM)
            optimizer.step()
            schedule.step()
        loss, top1 = evaluate(model, held_out)
        print(f"epoch {epoch}: held-out loss {loss:.3f}, top-1 {top1:.1f}%", flush=True)
        if loss < best_loss:
            best_loss, best_weights = loss, copy.deepcopy(model.state_dict())
    model.load_state_dict(best_weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("weights", "train", "test"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    start, cpu_start = time.perf_counter(), time.process_time()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)

    hub = json.loads((args.weights / "config.json").read_text())
    given = hub["pretrained_cfg"]
    plain = transforms.Compose(
        [
            transforms.Resize((SIZE, SIZE)),
            transforms.ToTensor(),
            transforms.Normalize(given["mean"], given["std"]),
        ]
    )
    photos = ImageFolder(args.train, plain)
    flipped = ImageFolder(
        args.train, transforms.Compose([plain, transforms.RandomHorizontalFlip()])
    )
    held_out = range(0, len(photos), HOLD_OUT_EVERY)
    kept = [i for i in range(len(photos)) if i not in held_out]

    model = pretrained_model(args.weights, hub["architecture"], len(photos.classes))
    train(model, Subset(flipped, kept), Subset(photos, held_out))
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    print(f"trained in {seconds:.0f} s, with {cpu_seconds:.0f} s of processor time", flush=True)
    loss, top1 = evaluate(model, ImageFolder(args.test, plain))
    print(f"test loss {loss:.3f}, top-1 {top1:.2f}%")


if __name__ == "__main__":
    main()
