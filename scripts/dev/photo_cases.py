"""Fine-tuned and hand-written PyTorch models, sound and faulty, and the right verdict on each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

CLASSES, STORED_SIZE = 10, 64
MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)
HUB_NAMES = {"MobileNet": "mobilenetv3_small_100.lamb_in1k", "ResNet": "resnet18.a1_in1k"}
MOMENTA = (0.1, 0.001, 0.99)

Photos = tuple[Tensor, Tensor]
State = dict[str, Tensor]


@dataclass(frozen=True)
class Training:
    net: str
    batch: int
    batches: int
    rate: float
    size: int = 48
    accumulate: int = 1
    order: str = "shuffled"  # or "folders", as without shuffling, or "one class" in each batch
    frozen: str = ""  # "statistics", or the whole "body"
    photos: int = 0  # only so many, without augmentation


@dataclass(frozen=True)
class Case:
    name: str
    training: Training
    fault: str = ""  # "batches", "statistics", "shift", "overfitting" or "guessing"
    momentum: float = 0.1
    statistics: str = ""  # "lost", or left from "larger" or "distorted" images
    val: str = ""  # "raw" or "dark"


MOBILE = Training("MobileNet", 32, 120, 1e-3, size=64)
MOBILE_8 = replace(MOBILE, batch=8, batches=300, rate=4e-4)
MOBILE_2 = replace(MOBILE, batch=2, batches=480, rate=2e-4)
FROZEN = replace(MOBILE, batch=4, batches=400, rate=2e-3, frozen="statistics")
RESNET = Training("ResNet", 16, 80, 1e-3)
CNN = Training("CNN", 32, 400, 5e-3, size=32)
CNN_2 = replace(CNN, batch=2, batches=1500, rate=1e-3)
CASES = [
    Case("batch 32", MOBILE),
    Case("batch 8", MOBILE_8),
    Case("frozen statistics, batch 4", FROZEN),
    Case("head only", replace(MOBILE, rate=3e-3, frozen="body")),
    Case("batch 1", replace(MOBILE_2, batch=1), "batches"),
    Case("batch 2", MOBILE_2, "batches"),
    Case("batch 2 × 8 accumulated", replace(MOBILE_2, accumulate=8, rate=6e-4), "batches"),
    Case("unshuffled loader", replace(MOBILE, batches=96, order="folders"), "batches"),
    Case("momentum 0.001", MOBILE, "statistics", momentum=0.001),
    Case("momentum 0.99, batch 8", MOBILE_8, "statistics", momentum=0.99),
    Case("lost buffers", MOBILE, "statistics", statistics="lost"),
    Case("statistics of twice the size", MOBILE, "statistics", statistics="larger"),
    Case("statistics of heavy augmentation", MOBILE, "statistics", statistics="distorted"),
    Case("validation without Normalize", MOBILE, "shift", val="raw"),
    Case("darker validation", MOBILE, "shift", val="dark"),
    Case("300 photos", replace(MOBILE, batches=80, photos=300), "overfitting"),
    Case("rate 1", replace(MOBILE, batches=30, rate=1), "guessing"),
    Case("batch 32", CNN),
    Case("batch 128", replace(CNN, batch=128, batches=140, rate=2e-3)),
    Case("batch 1 × 8 accumulated", replace(CNN_2, batch=1, accumulate=8, rate=3e-3), "batches"),
    Case("batch 2", CNN_2, "batches"),
    Case("BatchNorm1d, batch 32", replace(CNN, net="CNN1d")),
    Case("BatchNorm1d, batch 2", replace(CNN_2, net="CNN1d"), "batches"),
    Case("one class in a batch", replace(CNN, order="one class"), "batches"),
    Case("momentum 0.001", CNN, "statistics", momentum=0.001),
    Case("statistics of heavy augmentation", CNN, "statistics", statistics="distorted"),
    Case("validation without Normalize", CNN, "shift", val="raw"),
    Case("darker validation", CNN, "shift", val="dark"),
    Case("batch 16", RESNET),
    Case("batch 2", replace(RESNET, batch=2, batches=200, rate=3e-4), "batches"),
    Case("momentum 0.001", RESNET, "statistics", momentum=0.001),
]  # fmt: skip


class Cnn(nn.Module):
    def __init__(self, normalises_head: bool) -> None:
        super().__init__()
        widths = (3, 16, 32, 48)
        self.convs = nn.ModuleList(nn.Conv2d(*widths[i : i + 2], 3, padding=1) for i in range(3))
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths[1:])
        self.hidden = nn.Linear(48 * 4 * 4, 32)
        self.hidden_norm = nn.BatchNorm1d(32) if normalises_head else nn.Identity()
        self.out = nn.Linear(32, CLASSES)

    def forward(self, x: Tensor) -> Any:
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = functional.max_pool2d(functional.relu(norm(conv(x))), 2)
        return self.out(functional.relu(self.hidden_norm(self.hidden(x.flatten(1)))))


def build(net: str, hub: Path) -> Any:
    if net not in HUB_NAMES:
        return Cnn(normalises_head=net == "CNN1d")
    model: Any = timm.create_model(HUB_NAMES[net].split(".")[0])
    model.load_state_dict(load_file(hub / HUB_NAMES[net] / "model.safetensors"))
    model.reset_classifier(CLASSES)
    return model


def norms_of(model: nn.Module) -> list[Any]:
    return [one for one in model.modules() if isinstance(one, nn.BatchNorm1d | nn.BatchNorm2d)]


def read_photos(*folders: Path) -> Photos:
    """In the order of their class folders, as ImageFolder has them."""
    paths = sorted(chain(*(one.glob("*/*.jpg") for one in folders)), key=lambda p: p.parts[-2:])
    classes = sorted({path.parent.name for path in paths})
    images = []
    for path in paths:
        with Image.open(path) as image:
            image.draft("RGB", (STORED_SIZE, STORED_SIZE))
            images.append(np.array(image.convert("RGB").resize((STORED_SIZE, STORED_SIZE))))
    labels = torch.tensor([classes.index(path.parent.name) for path in paths])
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2), labels


def crop_and_flip(images: Tensor, least: float) -> Tensor:
    scale = torch.empty(len(images)).uniform_(least, 1)
    moves = torch.zeros(len(images), 2, 3)
    moves[:, 0, 0], moves[:, 1, 1] = scale * torch.randn(len(images)).sign(), scale
    moves[:, :, 2] = (1 - scale[:, None]) * (2 * torch.rand(len(images), 2) - 1)
    grid = functional.affine_grid(moves, list(images.shape), align_corners=True)
    return functional.grid_sample(images, grid, align_corners=True)


def distort(images: Tensor) -> Tensor:
    images = crop_and_flip(images, 0.3) * torch.empty(len(images), 3, 1, 1).uniform_(0.4, 1.6)
    return (images + 0.08 * torch.randn_like(images)).clamp(0, 1)


TRANSFORMS: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda images: images,
    "augmented": lambda images: crop_and_flip(images, 0.8),
    "distorted": distort,
    "dark": lambda images: 0.4 * images,
    "raw": lambda images: images * STD + MEAN,  # so that Normalize is undone
}


def loader(photos: Photos, size: int, transform: str, **options: Any) -> Any:
    def collate(chosen: list[int]) -> Photos:
        images = photos[0][chosen].contiguous() / 255
        if size != STORED_SIZE:
            images = functional.interpolate(images, size, mode="bilinear", antialias=True)
        return (TRANSFORMS[transform](images) - MEAN) / STD, photos[1][chosen]

    positions: Any = range(len(photos[1]))
    return DataLoader(positions, collate_fn=collate, **options)


def train_loader(training: Training, photos: Photos) -> Any:
    if training.photos:
        chosen = torch.linspace(0, len(photos[1]) - 1, training.photos).long()
        photos = photos[0][chosen], photos[1][chosen]
    options: dict[str, Any] = {"batch_size": training.batch, "drop_last": True}
    options["shuffle"] = training.order == "shuffled"
    if training.order == "one class":
        order = torch.randperm(len(photos[1]))
        parts = chain(*(order[photos[1][order] == c].split(training.batch) for c in range(CLASSES)))
        whole = [part.tolist() for part in parts if len(part) == training.batch]
        options = {"batch_sampler": [whole[i] for i in torch.randperm(len(whole))]}
    return loader(photos, training.size, "" if training.photos else "augmented", **options)


def train(training: Training, model: Any, photos: Photos) -> dict[float, State]:
    """The statistics under each momentum, which has no effect on the weights."""
    model.train(not training.frozen)
    if training.frozen == "body":
        model.requires_grad_(False).get_classifier().requires_grad_(True)
    for norm in norms_of(model):
        norm.momentum = 1.0
    latest = {name: one for name, one in model.named_buffers() if "running_" in name}
    averages = {m: {name: one.clone() for name, one in latest.items()} for m in MOMENTA}
    groups: list[dict[str, Any]] = [{"params": list(model.parameters())}]
    if training.frozen:  # without norms to rescale it, the body bears only small steps
        groups.append({"params": groups[0]["params"][-2:]})
        groups[0] = {"params": groups[0]["params"][:-2], "lr": training.rate / 100}
    optimizer = torch.optim.AdamW(groups, training.rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
        optimizer, training.batches // training.accumulate
    )
    epochs = chain.from_iterable(train_loader(training, photos) for _ in repeat(None))
    for i, (images, labels) in enumerate(islice(epochs, training.batches), 1):
        loss = functional.cross_entropy(model(images), labels)
        torch.autograd.backward(loss / training.accumulate)
        for momentum, average in averages.items():
            for name, one in latest.items():
                average[name].lerp_(one, momentum)
        if i % training.accumulate == 0:
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
    return {momentum: model.state_dict() | average for momentum, average in averages.items()}


@torch.no_grad()
def measure_statistics(model: nn.Module, batches: Any) -> None:
    for norm in norms_of(model.train()):
        norm.reset_running_stats()
        norm.momentum = None
    for images, _ in islice(batches, 10):
        model(images)
    for norm in norms_of(model):
        norm.momentum = 0.1


def spoil_statistics(case: Case, model: nn.Module, photos: Photos) -> None:
    if case.statistics == "lost":
        for norm in norms_of(model):
            norm.reset_running_stats()
    elif case.statistics:
        is_larger = case.statistics == "larger"
        size, transform = case.training.size * (1 + is_larger), "" if is_larger else "distorted"
        measure_statistics(model, loader(photos, size, transform, batch_size=32, shuffle=True))
