#!/usr/bin/env python3
"""Trains the example of docs/repairing.md in PyTorch, and saves it as model.pth.

It is a ResNet-8 for Fashion-MNIST with a common fault: one image at a time, with the gradients of
eight accumulated. Accumulation does not enlarge BatchNorm's batch.
"""

import gzip
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.models.resnet import BasicBlock

DATA = Path("/usr/share/datasets/fashion-mnist")
STEPS, ACCUMULATE = 700, 8


class Shortcut(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        half = x.shape[1] // 2
        return nn.functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, half, half))


def resnet8(norm: Callable[[int], nn.Module] = nn.BatchNorm2d) -> nn.Module:
    return nn.Sequential(
        OrderedDict(
            conv1=nn.Conv2d(1, 16, 3, padding=1, bias=False),
            bn1=norm(16),
            relu=nn.ReLU(),
            layer1=nn.Sequential(BasicBlock(16, 16, norm_layer=norm)),
            layer2=nn.Sequential(BasicBlock(16, 32, 2, Shortcut(), norm_layer=norm)),
            layer3=nn.Sequential(BasicBlock(32, 64, 2, Shortcut(), norm_layer=norm)),
            pool=nn.AdaptiveAvgPool2d(1),
            flatten=nn.Flatten(),
            fc=nn.Linear(64, 10),
        )
    )


def load(part: str) -> tuple[Tensor, Tensor]:
    """The normalised images and the labels of `train` or `t10k`."""

    def read(name: str, header: int) -> Tensor:
        content = gzip.decompress((DATA / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.from_numpy(np.frombuffer(content, np.uint8, offset=header).copy())

    images = read("images-idx3", 16).reshape(-1, 1, 28, 28)
    return (images / 255 - 0.286) / 0.353, read("labels-idx1", 8).long()


def test(model: nn.Module) -> float:
    """Top-1 on the test set, in evaluation mode."""
    images, labels = load("t10k")
    model.eval()
    with torch.no_grad():
        predicted = torch.cat([model(batch).argmax(1) for batch in images.split(100)])
    return 100 * float((predicted == labels).float().mean())


def main() -> None:
    torch.manual_seed(0)
    images, labels = load("train")
    model = resnet8()
    optimizer = torch.optim.SGD(model.parameters(), 0.02, momentum=0.9)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    hits = []
    for step in torch.randperm(len(labels))[: STEPS * ACCUMULATE].split(ACCUMULATE):
        optimizer.zero_grad()
        for one in step.split(1):
            logits = model(images[one])
            torch.autograd.backward(nn.functional.cross_entropy(logits, labels[one]) / ACCUMULATE)
            hits.append(bool(logits.argmax() == labels[one]))
        optimizer.step()
        schedule.step()
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, "model.pth")
    print(f"top-1 {sum(hits[-1000:]) / 10:.1f}% in training, {test(model):.1f}% in evaluation")


if __name__ == "__main__":
    main()
