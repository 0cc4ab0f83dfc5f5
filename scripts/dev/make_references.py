#!/usr/bin/env python3
"""Train small nets in PyTorch, in float64, and write what tests/train/test_reference.c expects.

Needs scripts/requirements.txt. To add a case, add a row to CASES and run this again.
Keep at least 16 values in each norm's set: smaller sets amplify rounding past the test's 1e-9.
"""

import copy
import json
import math
import zlib
from pathlib import Path
from typing import Any
from unittest import mock

import h5py
import numpy as np
import timm.layers
import timm.models.resnet
import torch
import torch.nn.functional as F
from PIL import Image
from segmentation_models_pytorch.base import SegmentationHead
from segmentation_models_pytorch.decoders.unet.decoder import UnetDecoder
from sklearn import metrics
from torch import Tensor, nn
from torchvision.models import resnet

FOLDER = Path(__file__).resolve().parents[2] / "tests" / "reference"
CLASSES, IGNORED = 3, 255
MEAN, STD = [0.5, 0.4, 0.6], [0.3, 0.25, 0.2]
SETS = {"small": (48, 13, 14), "small-val": (16, 13, 14), "large": (24, 34, 33)}
SETS["uneven"] = (12, 35, 44)  # ResNet-D's shortcuts then pool both odd and even sizes
SETS["masks"] = (16, 39, 45)
Config = dict[str, Any]

BASE: Config = {
    "model.arch": "resnet8",
    "model.width": 0.125,
    "norm.type": "batch",
    "batch.per_device": 2,
    "batch.devices": 4,
    "batch.accumulate": 1,
    "data.train": "small.h5",
    "data.order": "sequential",
    "data.mean": MEAN,
    "data.std": STD,
    "optim.lr": 0.01,
    "train.steps": 7,
    "run.log_every": 1,
    "run.threads": 1,
}
LARGE = "model.blocks=[1,1,1,1] model.width=0.03125 data.train=large.h5 batch.per_device=4"
RESNET_D = "model.blocks=[1,1,1,1] model.width=0.0625 data.train=uneven.h5 batch.per_device=6"
UNET = """model.arch=resnet18 model.decoder=unet model.blocks=[1,1,1,1] model.width=0.03125
    data.train=masks.h5 data.val=masks.h5 eval.every=100 batch.per_device=4 batch.devices=2"""
VAL = "data.val=small-val.h5 eval.every=100"
TAGS = f"{VAL} model.task=multilabel data.labels=tags"
NUMBERS = f"{VAL} model.task=regress data.labels=numbers"
# With the whole validation set as one batch, its shuffled order does not matter.
STATS = f'{VAL} eval.norm_batch=16 eval.stats=["running","precise","batch","adapt","reset"]'

# A case is its name, its rank count, and the keys that differ from BASE.
CASES = f"""
batch 1 {STATS} batch.accumulate=2 run.max_resident=6 optim.ema=0.8;
batch_first_group 3 {VAL} eval.stats=["precise"] norm.running_stats=first norm.momentum=0.3
    norm.eps=0.01 batch.accumulate=3 optim.nesterov=true optim.weight_decay=0.05 run.isa=portable;
sync 4 {STATS} norm.type=sync eval.adapt_prior=5 batch.accumulate=2 schedule.warmup_epochs=1
    optim.lr_reference_batch=20 loss.label_smoothing=0.1 loss.class_weights=[1,4,0.5];
sync_straddling 4 norm.type=sync norm.sync_devices=3 batch.devices=9 batch.per_device=1
    batch.accumulate=2 norm.running_stats=first optim.type=adamw optim.weight_decay=0.1;
sync_partly_frozen 3 {STATS} norm.type=sync norm.sync_devices=2 batch.devices=8
    model.freeze=["layer2"] optim.clip_norm=0.5 optim.weight_decay=0.05;
group 2 {VAL} norm.type=group model.width=0.25 batch.accumulate=2 optim.weight_decay=0.05
    optim.decay_norm_and_bias=false schedule.type=step schedule.milestones=[1,2] run.threads=2
    norm.groups=auto;
layer 3 norm.type=layer optim.type=lars optim.weight_decay=0.01 schedule.type=constant;
instance 1 norm.type=instance run.isa=im2col model.freeze=["conv1","bn1"];
rms 2 {VAL} norm.type=rms loss.class_weights=balanced batch.devices=3;
frozen 2 {VAL} norm.type=frozen optim.weight_decay=0.05;
renorm 3 {VAL} norm.type=renorm norm.rmax=1.5 norm.dmax=0.5 batch.accumulate=2;
fixup 2 {VAL} norm.type=none optim.weight_decay=0.05;
preact 2 {STATS} model.preact=true;
preact_fixup 1 {VAL} model.preact=true norm.type=none;
basic 2 model.arch=resnet18 {LARGE} batch.devices=3 data.val=large.h5 eval.every=100;
bottleneck 3 model.arch=resnet50 {LARGE} norm.type=sync batch.devices=3;
bottleneck_preact 1 model.arch=resnet50 {LARGE} model.preact=true norm.type=group norm.groups=2;
bottleneck_fixup 2 model.arch=resnet50 {LARGE} norm.type=none data.val=large.h5;
mlp 2 model.arch=mlp model.width=0.03125 {STATS} batch.per_device=16 batch.devices=2;
mlp_layer 4 model.arch=mlp model.width=0.0625 norm.type=layer;
frn 2 {VAL} norm.type=frn optim.weight_decay=0.05 optim.decay_norm_and_bias=false;
bottleneck_frn 1 model.arch=resnet50 {LARGE} norm.type=frn model.blocks=[1,1,0,0];
preact_frn 1 norm.type=frn model.preact=true;
standardized 2 {VAL} model.standardize_weights=true batch.accumulate=2 run.max_resident=4;
standardized_group 1 {VAL} model.standardize_weights=true norm.type=group model.width=0.25
    norm.groups=auto;
wide 1 model.arch=wide_resnet50_2 {LARGE} model.blocks=[1,1,1,0] batch.devices=2;
resnext 2 model.arch=resnext50_32x4d {LARGE} model.width=0.25 model.blocks=[1,1,0,0]
    data.val=large.h5 eval.every=100 run.threads=2;
basic_d 1 model.arch=resnet18d {RESNET_D} batch.devices=2 data.val=uneven.h5 eval.every=100;
bottleneck_d 2 model.arch=resnet50d {RESNET_D} batch.devices=2 model.width=0.03125;
by_device 3 loss.average_over=device loss.class_weights=[0,4,0.5] batch.accumulate=2
    run.max_resident=3 norm.type=layer;
auc 3 {VAL} eval.best_by=auc run.max_resident=2;
tags 1 {TAGS};
tags_weighted 3 {TAGS} loss.class_weights=balanced norm.type=sync batch.accumulate=2
    run.max_resident=2;
numbers 1 {NUMBERS};
numbers_by_device 4 {NUMBERS} loss.average_over=device optim.type=adamw run.max_resident=2;
unet 1 {UNET} batch.accumulate=2 loss.class_weights=[1,4,0.5] loss.label_smoothing=0.1
    run.threads=2;
unet_sync 3 {UNET} norm.type=sync batch.per_device=2 batch.devices=4 batch.accumulate=2
    loss.dice=0.7 loss.class_weights=balanced optim.type=adamw;
unet_by_device 2 {UNET} norm.type=sync norm.decoder=batch batch.per_device=1 batch.devices=4
    batch.accumulate=2 loss.average_over=device loss.dice=0.5 norm.running_stats=first;
unet_resized 2 {UNET} norm.type=batch norm.decoder=sync data.resize=[33,35];
unet_frozen 2 {UNET} norm.type=frozen norm.decoder=group norm.groups=auto;
unet_without_norm 1 {UNET} norm.type=layer norm.decoder=none loss.dice=1;
muon 1 optim.type=muon optim.weight_decay=0.1 optim.clip_norm=0.5 run.threads=2;
muon_nesterov 3 model.arch=resnet50 {LARGE} model.blocks=[1,1,0,0] batch.devices=3 optim.type=muon
    optim.nesterov=true optim.weight_decay=0.1 optim.decay_norm_and_bias=false optim.ema=0.8
"""
# To keep the files small, these are held to their losses and scores alone.
WITHOUT_WEIGHTS: tuple[str, ...] = (
    "unet_by_device",
    "unet_resized",
    "unet_frozen",
    "unet_without_norm",
)
WITHOUT_WEIGHTS += ("auc", "tags_weighted", "numbers_by_device")


class Norm(nn.Module):
    """Every norm, on one micro-batch of all the devices."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor

    def __init__(self, config: Config, channels: int, activated: bool = False):
        super().__init__()
        self.config, self.kind = config, config["norm.type"]
        self.eps = config.get("norm.eps", 1e-6 if self.kind in ("rms", "frn") else 1e-5)
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = None if self.kind == "rms" else nn.Parameter(torch.zeros(channels))
        self.tau = nn.Parameter(torch.zeros(channels)) if self.kind == "frn" and activated else None
        if self.kind in ("batch", "sync", "renorm", "frozen"):
            self.register_buffer("running_mean", torch.zeros(channels))
            self.register_buffer("running_var", torch.ones(channels))
            self.register_buffer("num_batches_tracked", torch.tensor(0))
        self.stats = "running"
        self.seen: list[Tensor] = []  # inputs, for `precise`
        self.step_start = (torch.zeros(0), torch.zeros(0))  # Renorm's μ and σ
        self.limits, self.clipped = (1.0, 0.0), 0

    def forward(self, x: Tensor) -> Tensor:
        channels = x.shape[1]
        if self.kind == "rms":
            return F.rms_norm(x, x.shape[1:], eps=self.eps) * per_channel(self.weight, x)
        if self.kind == "frn":
            assert self.bias is not None
            normal = F.rms_norm(x, x.shape[2:], eps=self.eps)
            return normal * per_channel(self.weight, x) + per_channel(self.bias, x)
        if self.kind == "instance":
            return F.instance_norm(x, weight=self.weight, bias=self.bias, eps=self.eps)
        if self.kind in ("group", "layer"):
            auto = max(g for g in range(1, min(32, max(1, channels // 2)) + 1) if channels % g == 0)
            given = 1 if self.kind == "layer" else self.config["norm.groups"]
            groups = auto if given == "auto" else given
            return F.group_norm(x, groups, self.weight, self.bias, self.eps)
        if self.training and self.weight.requires_grad:
            return self.train_norm_batches(x)
        mean, var = self.running_mean, self.running_var
        if self.stats != "running" and self.weight.requires_grad:
            self.seen.append(x)
            prior = self.config.get("eval.adapt_prior", 16) if self.stats == "adapt" else 0
            share = prior / (prior + len(x))
            own_var, own_mean = moments(x)
            mean, var = share * mean + (1 - share) * own_mean, share * var + (1 - share) * own_var
        return F.batch_norm(x, mean, var, self.weight, self.bias, eps=self.eps)

    def activate(self, x: Tensor) -> Tensor:
        return x.relu() if self.tau is None else torch.maximum(x, per_channel(self.tau, x))

    def train_norm_batches(self, x: Tensor) -> Tensor:
        momentum, outputs, updated = self.config.get("norm.momentum", 0.1), [], []
        for group in x.split(norm_batch(self.config)):
            mean, var = self.running_mean.clone(), self.running_var.clone()
            if self.kind == "renorm":
                own_var, own_mean = moments(group.detach())
                own_sigma = (own_var + self.eps).sqrt()
                outputs.append(self.renormalize(group, own_mean, own_sigma))
                mean, var = (
                    mean.lerp(own_mean, momentum),
                    (var + self.eps).sqrt().lerp(own_sigma, momentum),
                )
            else:
                outputs.append(
                    F.batch_norm(group, mean, var, self.weight, self.bias, True, momentum, self.eps)
                )
            updated.append(torch.stack([mean, var]))
        first = self.config.get("norm.running_stats") == "first"
        self.running_mean, second = (updated[0] if first else torch.stack(updated).mean(0)).clone()
        self.running_var = second**2 - self.eps if self.kind == "renorm" else second
        self.num_batches_tracked += 1
        return torch.cat(outputs)

    def renormalize(self, x: Tensor, mean: Tensor, sigma: Tensor) -> Tensor:
        (moving_mean, moving_sigma), (rmax, dmax) = self.step_start, self.limits
        r = (sigma / moving_sigma).clamp(1 / rmax, rmax)
        d = ((mean - moving_mean) / moving_sigma).clamp(-dmax, dmax)
        self.clipped += int(dmax > 0 and bool((r == rmax).any()) and bool((d == dmax).any()))
        normal = F.batch_norm(x, None, None, training=True, eps=self.eps)
        assert self.bias is not None
        y = normal * per_channel(r, x) + per_channel(d, x)
        return y * per_channel(self.weight, x) + per_channel(self.bias, x)

    def begin_step(self, progress: float) -> None:
        if self.kind == "renorm":
            self.step_start = (self.running_mean, (self.running_var + self.eps).sqrt())
            self.limits = (
                float(np.interp(progress, [0.04, 0.31], [1, self.config["norm.rmax"]])),
                float(np.interp(progress, [0.04, 0.19], [0, self.config["norm.dmax"]])),
            )


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    return values.view(-1, *[1] * (x.dim() - 2))


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's biased variance, and its mean."""
    return torch.var_mean(x.transpose(0, 1).flatten(1), dim=1, correction=0)


def norm_batch(config: Config) -> int:
    devices = config.get("norm.sync_devices", config["batch.devices"])
    return int(config["batch.per_device"] * (devices if config["norm.type"] == "sync" else 1))


def scalar() -> nn.Parameter:
    return nn.Parameter(torch.zeros(1))


class PadShortcut(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        half = x.shape[1] // 2
        return F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, half, half))


class Rewired(nn.Module):
    """The convolutions of a torchvision block, rewired for pre-activation, Fixup or FRN."""

    def __init__(self, block: nn.Module, config: Config):
        super().__init__()
        self.preact, self.fixup = config.get("model.preact"), config["norm.type"] == "none"
        self.convs = [m for name, m in block.named_children() if name.startswith("conv")]
        shortcut: Any = block.downsample
        self.projects = isinstance(shortcut, nn.Sequential)
        if self.projects and (self.preact or self.fixup):
            shortcut = shortcut[:1]
        self.downsample = shortcut or nn.Identity()
        for i, conv in enumerate(self.convs, 1):
            setattr(self, f"conv{i}", conv)
            if self.fixup:
                setattr(self, f"bias{i}a", scalar())
                setattr(self, f"bias{i}b", scalar())
            else:
                channels = conv.get_parameter("weight").shape[1 if self.preact else 0]
                setattr(self, f"bn{i}", Norm(config, channels, activated=True))
        self.scale = scalar() if self.fixup else None

    def activated_norm(self, x: Tensor, i: int, skip: Tensor | float = 0) -> Any:
        if self.fixup:
            return (x + getattr(self, f"bias{i}b") + skip).relu()
        norm = getattr(self, f"bn{i}")
        return norm.activate(norm(x) + skip)

    def forward(self, x: Tensor) -> Tensor:
        y, last = x, len(self.convs)
        for i, conv in enumerate(self.convs, 1):
            if self.preact or i > 1:
                y = self.activated_norm(y, i if self.preact else i - 1)
            if self.fixup:
                y = y + getattr(self, f"bias{i}a")
            if i == 1:
                skip = self.downsample(y if self.projects else x)
            y = conv(y)
        if self.scale is not None:
            y = y * self.scale
        return y + skip if self.preact else self.activated_norm(y, last, skip)


class ResNet(resnet.ResNet):
    """torchvision's, narrowed and with one block a stage, or the CIFAR family in its place."""

    def __init__(self, config: Config):
        nn.Module.__init__(self)
        large, fixup = config["model.arch"] != "resnet8", config["norm.type"] == "none"
        self.preact, self.fixup = config.get("model.preact"), fixup
        kind = resnet.Bottleneck if "50" in config["model.arch"] else resnet.BasicBlock
        base = self.inplanes = round((64 if large else 16) * config["model.width"])
        self._norm_layer = lambda channels: Norm(config, channels)
        widths = {"wide_resnet50_2": (1, 128), "resnext50_32x4d": (32, 4)}
        self.dilation, (self.groups, self.base_width) = 1, widths.get(config["model.arch"], (1, 64))
        self.conv1 = nn.Conv2d(3, base, *((7, 2, 3) if large else (3, 1, 1)), bias=False)
        self.maxpool = nn.MaxPool2d(3, 2, 1) if large else nn.Identity()
        self.stages = []
        for i in range(sum(config["model.blocks"]) if large else 3):
            stage = self._make_layer(kind, base << i, 1, stride=2 if i else 1)
            if i and not large:
                stage[0].downsample = PadShortcut()
            if self.preact or config["norm.type"] in ("none", "frn"):
                stage[0] = Rewired(stage[0], config)
            self.add_module(f"layer{i + 1}", stage)
            self.stages.append(stage)
        if fixup:
            self.bias1, self.bias2 = scalar(), scalar()
        elif self.preact:
            self.bn_final = Norm(config, self.inplanes, activated=True)
        else:
            self.bn1 = Norm(config, base, activated=True)
        self.fc = nn.Linear(self.inplanes, CLASSES)

    def features(self, x: Tensor) -> list[Tensor]:
        """Of the stem and of each stage."""
        x = self.conv1(x)
        if not self.preact:
            x = (x + self.bias1).relu() if self.fixup else self.bn1.activate(self.bn1(x))
        features, x = [x], self.maxpool(x)
        for stage in self.stages:
            features.append(x := stage(x))
        return features

    def forward(self, x: Tensor) -> Tensor:
        x = self.features(x)[-1]
        if self.preact:
            x = (x + self.bias1).relu() if self.fixup else self.bn_final.activate(self.bn_final(x))
        x = x.mean((2, 3))
        return self.fc(x + self.bias2 if self.fixup else x)


class Unet(nn.Module):
    """segmentation_models_pytorch's decoder and head, narrowed, on the ResNet above."""

    def __init__(self, config: Config):
        super().__init__()
        self.encoder = ResNet(config)
        del self.encoder.fc
        encoded, decoded = (
            [math.ceil(config["model.width"] * channels) for channels in counts]
            for counts in ((3, 64, 64, 128, 256, 512), (256, 128, 64, 32, 16))
        )
        own = config | {"norm.type": config.get("norm.decoder", config["norm.type"])}
        self.decoder = UnetDecoder(encoded, decoded, use_norm=own["norm.type"] != "none")
        for name, module in list(self.decoder.named_modules()):
            if isinstance(module, nn.BatchNorm2d):
                self.decoder.set_submodule(name, Norm(own, module.num_features))
        self.segmentation_head = SegmentationHead(decoded[-1], CLASSES)

    def forward(self, x: Tensor) -> Any:
        return self.segmentation_head(self.decoder([x, *self.encoder.features(x)]))


class Mlp(nn.Module):
    def __init__(self, config: Config):
        super().__init__()
        width = round(256 * config["model.width"])
        self.fc1, self.bn1 = nn.Linear(3 * math.prod(SETS["small"][1:]), width), Norm(config, width)
        self.fc2, self.bn2 = nn.Linear(width, width), Norm(config, width)
        self.fc = nn.Linear(width, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc(self.bn2(self.fc2(self.bn1(self.fc1(x.flatten(1))).relu())).relu())


def resnet_d(config: Config) -> Any:
    """timm's, narrowed."""
    family, width = timm.models.resnet, config["model.width"]
    return family.ResNet(
        family.Bottleneck if "50" in config["model.arch"] else family.BasicBlock,
        config["model.blocks"],
        CLASSES,
        stem_width=round(32 * width),
        stem_type="deep",
        avg_down=True,
        channels=tuple(round(width * (64 << i)) for i in range(4)),
        norm_layer=lambda channels, **_: Norm(config, channels),
    )


def make_model(config: Config) -> nn.Module:
    if "model.decoder" in config:
        return Unet(config)
    arch = config["model.arch"]
    is_d = arch in ("resnet18d", "resnet50d")
    model = Mlp(config) if arch == "mlp" else resnet_d(config) if is_d else ResNet(config)
    for name, conv in list(model.named_modules()):
        if isinstance(conv, nn.Conv2d) and config.get("model.standardize_weights"):
            sizes = (conv.in_channels, conv.out_channels, conv.kernel_size[0], conv.stride[0])
            model.set_submodule(name, timm.layers.StdConv2d(*sizes))
    return model


def norms_of(model: nn.Module) -> list[Norm]:
    return [module for module in model.modules() if isinstance(module, Norm)]


def randomize(model: nn.Module) -> None:
    """Values that depend on the name alone, and hide nothing as a zero or a one would."""
    for name, tensor in model.state_dict().items():
        noise = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, tuple(tensor.shape))
        if tensor.dim() > 1:
            noise *= math.sqrt(4 / tensor[0].numel())
        elif name.endswith(("weight", "running_var", "scale")):
            noise = 1 + noise / 2
        else:
            noise = noise / 4 if tensor.dim() else np.array(5)
        tensor.copy_(torch.tensor(noise).float())


def write_weights(name: str, model: nn.Module, dtype: str = "f8") -> str:
    parameters = dict(model.named_parameters())
    with h5py.File(FOLDER / name, "w", libver=("v108", "v108")) as file:
        groups = {True: file.create_group("parameters"), False: file.create_group("buffers")}
        for key, tensor in model.state_dict().items():
            values = tensor.numpy().astype(dtype if tensor.dim() else "i8")
            groups[key in parameters].create_dataset(key, data=values)
    return name


def write_set(name: str, count: int, height: int, width: int) -> None:
    random = np.random.RandomState(zlib.crc32(name.encode()))
    pixels = random.randint(0, 128, (count, height, width, 3))
    pixels += random.randint(0, 128, (count, 1, 1, 3))  # so that norm batches' statistics differ
    with h5py.File(FOLDER / f"{name}.h5", "w") as file:
        file["images"] = pixels.astype("u1")
        if name == "masks":
            file["labels"] = np.stack(
                [draw_mask(random, image, i) for i, image in enumerate(pixels)]
            )
        else:
            file["labels"] = random.choice(CLASSES, count, p=[0.5, 0.3, 0.2])
        if name.startswith("small"):
            file["tags"] = random.uniform(size=(count, CLASSES)) < [0.5, 0.3, 0.2]
            file["numbers"] = random.normal([0, 50, -3], [1, 20, 0.01], (count, CLASSES))


def draw_mask(random: np.random.RandomState, image: Any, index: int) -> Any:
    """Each pixel's brightest channel, with any share ignored: in one image, all."""
    is_ignored = random.uniform(size=image.shape[:2]) < (1 if index == 5 else random.uniform())
    return np.where(is_ignored, IGNORED, image.argmax(2)).astype("u1")


def resized(arrays: Any, size: list[int] | None, how: Image.Resampling) -> Tensor:
    if size:
        arrays = np.stack([Image.fromarray(a).resize((size[1], size[0]), how) for a in arrays])
    return torch.tensor(arrays)


def read_set(config: Config, key: str) -> tuple[Tensor, Tensor]:
    """Validation masks keep their size."""
    size = config.get("data.resize")
    with h5py.File(FOLDER / config[key]) as file:
        images = resized(file["images"][:], size, Image.Resampling.BILINEAR)
        mask_size = size if key == "data.train" else None
        labels = resized(
            file[config.get("data.labels", "labels")][:], mask_size, Image.Resampling.NEAREST
        )
    labels = labels.double() if "model.task" in config else labels.long()
    return ((images / 255 - torch.tensor(MEAN)) / torch.tensor(STD)).permute(0, 3, 1, 2), labels


class Lars(torch.optim.SGD):
    """You et al. 2017, Algorithm 1."""

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for w in group["params"]:
                decay, size = group["weight_decay"], w.data.norm()
                trust = 0.001 * size / (w.grad.norm() + decay * size) if w.dim() > 1 else 1
                v = group["momentum"] * self.state[w].get("v", 0)
                self.state[w]["v"] = v + group["lr"] * trust * (w.grad + decay * w.data)
                w.data -= self.state[w]["v"]


class Muon(torch.optim.AdamW):
    """torch.optim.Muon, without its cast to bf16, for every weight but the head's."""

    def __init__(self, groups: list[Config], nesterov: bool):
        super().__init__(groups)
        self.hidden = [group for group in self.param_groups if group["params"][0].dim() > 1][:-1]
        self.muon = torch.optim.Muon(
            [{"params": [group["params"][0].data.flatten(1)]} for group in self.hidden],
            momentum=0.9,
            nesterov=nesterov,
            adjust_lr_fn="match_rms_adamw",
        )

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group, flat in zip(self.hidden, self.muon.param_groups, strict=True):
            flat.update(lr=group["lr"], weight_decay=group["weight_decay"])
            (weight,) = group["params"]
            flat["params"][0].grad, weight.grad = weight.grad.flatten(1), None
        with mock.patch.object(Tensor, "bfloat16", Tensor.clone):
            self.muon.step()
        super().step()


def make_optimizer(model: nn.Module, config: Config, rate: float) -> torch.optim.Optimizer:
    groups = []
    for name, parameter in model.named_parameters():
        frozen = any(name.startswith(f"{prefix}.") for prefix in config.get("model.freeze", []))
        owner = model.get_submodule(name.rpartition(".")[0])
        parameter.requires_grad = not (frozen or getattr(owner, "kind", "") == "frozen")
        decays = parameter.dim() > 1 or config.get("optim.decay_norm_and_bias", True)
        groups.append(
            {
                "params": [parameter],
                "lr": rate / 10 if isinstance(owner, (Rewired, ResNet)) else rate,
                "weight_decay": config.get("optim.weight_decay", 1e-4) * decays,
            }
        )
    if config.get("optim.type") == "adamw":
        return torch.optim.AdamW(groups)
    if config.get("optim.type") == "muon":
        return Muon(groups, config.get("optim.nesterov", False))
    kind = Lars if config.get("optim.type") == "lars" else torch.optim.SGD
    return kind(groups, momentum=0.9, nesterov=config.get("optim.nesterov", False))


def rate_factor(config: Config, step: int, epoch_steps: int) -> float:
    warmup = config.get("schedule.warmup_epochs", 0) * epoch_steps
    if step < warmup:
        return float((step + 1) / warmup)
    if config.get("schedule.type", "cosine") == "cosine":
        return (1 + math.cos(math.pi * (step - warmup) / (config["train.steps"] - warmup))) / 2
    return float(0.1 ** sum(step >= m * epoch_steps for m in config.get("schedule.milestones", [])))


def dice_term(logits: Tensor, masks: Tensor) -> Tensor:
    t = torch.stack([masks == c for c in range(CLASSES)], 1).double()
    p = logits.softmax(1) * (masks != IGNORED)[:, None]
    return (1 - (2 * (p * t).sum((2, 3)) + 1) / ((p + t).sum((2, 3)) + 1)).mean()


def target_scale(config: Config) -> tuple[Tensor, Tensor]:
    return torch.std_mean(read_set(config, "data.train")[1], 0, correction=0)


def step_loss(logits: Tensor, labels: Tensor, weights: Tensor, config: Config) -> Tensor:
    if config.get("model.task") == "multilabel":
        return F.binary_cross_entropy_with_logits(logits, labels, pos_weight=weights)
    if config.get("model.task") == "regress":
        std, mean = target_scale(config)
        return F.mse_loss(logits, (labels - mean) / std)
    by_device = config.get("loss.average_over") == "device"
    size = config["batch.per_device"] if by_device else len(labels)
    smoothing, parts = config.get("loss.label_smoothing", 0.0), []
    for x, y in zip(logits.split(size), labels.split(size), strict=True):
        if weights[y[y != IGNORED]].sum():  # otherwise PyTorch gives NaN
            parts.append(
                F.cross_entropy(x, y, weights, ignore_index=IGNORED, label_smoothing=smoothing)
            )
    loss = torch.stack(parts).sum() * size / len(labels)
    return loss + config["loss.dice"] * dice_term(logits, labels) if "loss.dice" in config else loss


def train(model: nn.Module, config: Config) -> tuple[list[float], nn.Module]:
    """Returns each step's loss, and the moving average."""
    images, labels = read_set(config, "data.train")
    micro_batch = config["batch.per_device"] * config["batch.devices"]
    batch = micro_batch * config["batch.accumulate"]
    epoch_steps, losses = len(images) // batch, []
    rate = config["optim.lr"] * batch / config.get("optim.lr_reference_batch", batch)
    optimizer = make_optimizer(model, config, rate)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: rate_factor(config, step, epoch_steps)
    )
    weights = config.get("loss.class_weights", [1] * CLASSES)
    if weights == "balanced" and "model.task" in config:
        weights = ((1 - labels).sum(0) / labels.sum(0)).tolist()
    elif weights == "balanced":
        counted = labels[labels != IGNORED]
        weights = (len(counted) / (CLASSES * counted.bincount())).tolist()
    average, decay = copy.deepcopy(model), config.get("optim.ema", 0)
    for step in range(config["train.steps"]):
        for norm in norms_of(model):
            norm.begin_step(step / config["train.steps"])
        x, y = (values.split(batch)[step % epoch_steps] for values in (images, labels))
        logits = torch.cat([model(part) for part in x.split(micro_batch)])
        loss = step_loss(logits, y, torch.tensor(weights).double(), config)
        optimizer.zero_grad()
        loss.backward()
        if limit := config.get("optim.clip_norm"):
            size = nn.utils.clip_grad_norm_(model.parameters(), limit)
            assert step > 0 or size > limit, "the limit must clip"
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        for old, new in zip(
            average.state_dict().values(), model.state_dict().values(), strict=True
        ):
            old.copy_(old.lerp(new, (1 - decay) / (1 - decay ** (step + 1))) if new.dim() else new)
    if config["norm.type"] == "renorm":
        assert any(norm.clipped for norm in norms_of(model)), "the limits must clip"
    return losses, average


def mask_scores(logits: Tensor, masks: Tensor) -> dict[str, float]:
    logits = F.interpolate(logits, masks.shape[1:], mode="bilinear")
    true, predicted = masks[masks != IGNORED], logits.argmax(1)[masks != IGNORED]
    both = true[true == predicted].bincount(minlength=CLASSES)
    each = true.bincount(minlength=CLASSES) + predicted.bincount(minlength=CLASSES)
    return {
        "loss": F.cross_entropy(logits, masks, ignore_index=IGNORED).item(),
        "top1": 100 * (true == predicted).double().mean().item(),
        "miou": 100 * (both / (each - both)).nanmean().item(),
        "dice": 100 * (2 * both / each).nanmean().item(),
    }


def target_scores(outputs: Tensor, labels: Tensor, config: Config) -> dict[str, float]:
    scores = {"loss": step_loss(outputs, labels, torch.ones(CLASSES), config).item()}
    if config["model.task"] == "multilabel":
        return scores | {
            "map": 100 * metrics.average_precision_score(labels, outputs),
            "auc": 100 * metrics.roc_auc_score(labels, outputs),
            "f1": 100 * metrics.f1_score(labels, outputs > 0, average="macro"),
        }
    std, mean = target_scale(config)
    values = outputs * std + mean
    return scores | {
        "mae": metrics.mean_absolute_error(labels, values),
        "rmse": metrics.root_mean_squared_error(labels, values),
        "r2": metrics.r2_score(labels, values),
    }


@torch.no_grad()
def validate(trained: nn.Module, config: Config, stats: str) -> dict[str, float]:
    model = copy.deepcopy(trained).eval()
    for norm in norms_of(model):
        norm.stats = "running" if stats == "reset" else stats
        if stats == "reset":
            norm.running_mean.zero_()
            norm.running_var.fill_(1)
    if stats == "precise":
        size = config.get("eval.norm_batch", norm_batch(config))
        for part in read_set(config, "data.train")[0].split(size):
            model(part)
        for norm in norms_of(model):
            norm.stats = "running"
            if norm.seen:
                norm.running_var, norm.running_mean = moments(torch.cat(norm.seen))
    images, labels = read_set(config, "data.val")
    logits = model(images)
    if "model.task" in config:
        return target_scores(logits, labels, config)
    if labels.dim() > 1:
        return mask_scores(logits, labels)
    scores = {"loss": F.cross_entropy(logits, labels).item()}
    if config.get("eval.best_by") == "auc":
        scores["auc"] = 100 * metrics.roc_auc_score(labels, logits.softmax(1), multi_class="ovr")
    return scores


def make_case(row: str, starts: dict[str, str]) -> Config:
    name, ranks, *keys = row.split()
    config = dict(BASE)
    for key, text in (pair.split("=") for pair in keys):
        config[key] = (
            text if text[0].isalpha() and text not in ("true", "false") else json.loads(text)
        )
    model = make_model(config)
    randomize(model)
    tensors = str([(key, value.shape) for key, value in model.state_dict().items()])
    if tensors not in starts:
        starts[tensors] = write_weights(f"{name}-start.h5", model, "f4")
    config["model.init"] = starts[tensors]
    losses, average = train(model, config)
    kinds = config.get("eval.stats", ["running"]) if "data.val" in config else []
    case: Config = {"name": name, "ranks": int(ranks), "config": config, "losses": losses}
    if name not in WITHOUT_WEIGHTS:
        case["end"] = write_weights(f"{name}-end.h5", model)
    case["evaluations"] = [validate(model, config, kind) for kind in kinds]
    if "optim.ema" in config:
        case["average"] = write_weights(f"{name}-average.h5", average)
        for scores, kind in zip(case["evaluations"], kinds, strict=True):
            scores["ema_loss"] = validate(average, config, kind)["loss"]
    return case


def mixed_target_case(smoothing: float, weights: list[float]) -> Config:
    """The summed loss of Mixup's soft targets, and its gradient, for tests/core/test_loss.c."""
    labels, partners, shares = [0, 2, 1, 1], [1, 0, 1, 2], [0.3, 0.9, 0.5, 0.0]
    logits = torch.tensor(np.random.RandomState(0).uniform(-3, 3, (4, CLASSES)), requires_grad=True)
    own, other = (F.one_hot(torch.tensor(y), CLASSES).double() for y in (labels, partners))
    targets = own.lerp(other, torch.tensor(shares)[:, None])
    loss = F.cross_entropy(
        logits, targets, torch.tensor(weights), reduction="sum", label_smoothing=smoothing
    )
    (gradient,) = torch.autograd.grad(loss, logits)
    case: Config = {"smoothing": smoothing, "weights": weights, "loss": loss.item()}
    case |= {"labels": labels, "partners": partners, "shares": shares}
    return case | {"logits": logits.flatten().tolist(), "gradient": gradient.flatten().tolist()}


def write_cases(name: str, cases: list[Config]) -> None:
    (FOLDER / name).write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")


def main() -> None:
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    for old in FOLDER.glob("*.h5"):
        old.unlink()
    for name, shape in SETS.items():
        write_set(name, *shape)
    starts: dict[str, str] = {}  # cases with the same tensors share their first weights
    write_cases("cases.json", [make_case(row, starts) for row in CASES.split(";")])
    losses = [(0.0, [1.0, 1.0, 1.0]), (0.1, [1.0, 1.0, 1.0]), (0.2, [1.0, 4.0, 0.5])]
    write_cases("mixed_targets.json", [mixed_target_case(*loss) for loss in losses])


if __name__ == "__main__":
    main()
