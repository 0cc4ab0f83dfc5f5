"""The ways in which people write a forward pass: what is taken, and what is refused."""

import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cohort
import pytest
import timm.layers
import torch
import torchvision.ops
from support import check_evaluation, check_training, in_float64, save
from torch import Tensor, nn
from torch.nn import functional as F

Forward = Callable[[Any, Tensor], Any]


class Net(nn.Module):
    """A stem with 8 channels, `body`, and a classifier. A test uses some of its other parts."""

    def __init__(self, body: Forward, **parts: nn.Module) -> None:
        super().__init__()
        self.body = body
        self.stem, self.bn = nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8)
        self.conv, self.gate = nn.Conv2d(8, 8, 3, 2), nn.Linear(8, 8)
        self.gamma = nn.Parameter(torch.rand(8))
        self.register_buffer("mean", torch.rand(1, 8, 1, 1))
        for name, part in parts.items():
            self.add_module(name, part)
        self.fc = nn.Linear(8, 4)

    def forward(self, x: Tensor) -> Any:
        x = self.body(self, self.bn(self.stem(x)))
        return self.fc(torch.tanh(x).mean((2, 3)) if x.dim() == 4 else x)


def in_place(net: Net, x: Tensor) -> Tensor:
    y = x.clone()
    y += F.relu(x, inplace=True)
    y *= 0.5
    return y.sigmoid_()


def squeeze_and_excite(net: Net, x: Tensor) -> Tensor:
    n, c, _, _ = x.size()
    return x * torch.sigmoid(net.gate(x.view(n, c, -1).mean(-1))).view(n, c, 1, 1).expand_as(x)


def swap_halves(net: Net, x: Tensor) -> Tensor:
    a, b = x.chunk(2, dim=1)
    return torch.cat([F.silu(b), a], 1)


TAKEN: dict[str, Forward] = {
    "in_place": in_place,
    "squeeze_and_excite": squeeze_and_excite,
    "swap_halves": swap_halves,
    "own_hard_swish": lambda n, x: x * F.relu6(x + 3) / 6,
    "constants": lambda n, x: 1 - (x - n.mean) / (n.mean + 1),
    "converted_constants": lambda n, x: (x - n.mean.type_as(x)) * x.new_tensor(2),
    "scale_and_shift": lambda n, x: n.gamma[:, None, None] * x + n.gate.bias.view(1, -1, 1, 1),
    "channels_last": lambda n, x: n.gate(x.permute(0, 2, 3, 1)).movedim(-1, 1),
    "tokens": lambda n, x: F.gelu(n.gate(x.flatten(2).transpose(1, 2)), approximate="tanh").mean(1),
    "sum_of_branches": lambda n, x: sum([x, x.relu(), F.adaptive_max_pool2d(x, 1)]),
    "mean_of_stack": lambda n, x: torch.stack([x, x.relu(), x.tanh()]).mean(dim=0),
    "difference": lambda n, x: x - F.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
    "mean_by_sides": lambda n, x: x.mean(3).mean(2),
    "pool_by_shape": lambda n, x: F.avg_pool2d(x, x.shape[2:]).squeeze(),
    "huge_window": lambda n, x: F.avg_pool2d(x, 1280, ceil_mode=True),
    "maximum": lambda n, x: x.amax(dim=(-2, -1)),
    "ceil_mode": lambda n, x: F.max_pool2d(x, 3, 2, ceil_mode=True),
    "zero_pad": lambda n, x: n.conv(F.pad(x, (0, 1, 2, 0))),
    "crop": lambda n, x: x[..., 1:-2, 3:],
    "cifar_shortcut": lambda n, x: F.pad(x[:, 2:6, ::2, ::2], (0, 0, 0, 0, 2, 2)),
    "one_channel_gate": lambda n, x: x * x[:, 0].unsqueeze(1).sigmoid(),
    "fixed_size": lambda n, x: F.interpolate(x, (9, 11), mode="bilinear", align_corners=True),
    "doubled_size": lambda n, x: F.interpolate(x, (2 * x.shape[2], 2 * x.shape[3])),
    "scale_factor": lambda n, x: F.interpolate(x, scale_factor=1.5, mode="bilinear"),
    "size_of_another": lambda n, x: x + F.interpolate(n.conv(x), x.shape[-2:]),
    "dead_end": lambda n, x: (F.elu(n.conv(x)), x)[1],
}


@pytest.mark.parametrize("name", TAKEN)
def test_takes(name: str) -> None:
    model = in_float64(Net(TAKEN[name]))
    save(model, (16, 16))
    check_evaluation(model, (13, 18))
    check_training(model, (13, 18))


PARTS: dict[str, Callable[[], nn.Module]] = {
    "group": lambda: nn.GroupNorm(2, 8),
    "instance": lambda: nn.InstanceNorm2d(8),
    "affine_instance": lambda: nn.InstanceNorm2d(8, affine=True),
    "plain_batch": lambda: nn.BatchNorm2d(8, affine=False),
    "frozen": lambda: torchvision.ops.FrozenBatchNorm2d(8),
    "timm_frozen": lambda: timm.layers.norm_act.FrozenBatchNormAct2d(8),
    "transposed": lambda: nn.ConvTranspose2d(8, 8, 3, 2, 1, 1, groups=2),
    "same": lambda: nn.Conv2d(8, 8, (2, 3), padding="same", dilation=(1, 2)),
}


@pytest.mark.parametrize("name", PARTS)
def test_trains_beside_batch_norm(name: str) -> None:
    model = in_float64(Net(lambda n, x: n.part(x.relu()), part=PARTS[name]()))
    save(model, (8, 8))
    check_training(model, (8, 8))


def test_trains_a_module_that_is_registered_twice() -> None:
    model = in_float64(Net(lambda n, x: n.conv(x)))
    model.features = nn.Sequential(model.stem, model.bn)
    save(model, (8, 8))
    check_training(model, (8, 8))


def through_view(net: Net, x: Tensor) -> Tensor:
    x[:, :4].relu_()
    return x


def assigned(net: Net, x: Tensor) -> Tensor:
    x[:, 0] = 0
    return x


def shuffled(net: Net, x: Tensor) -> Tensor:
    return x.unflatten(1, (2, 4)).transpose(1, 2).reshape(x.shape)


REFUSED: dict[str, tuple[Forward | nn.Module, str]] = {
    "unknown": (nn.Sequential(nn.Mish()), r"`mish` in part\.0 \(Mish\)"),
    "padding_mode": (nn.Conv2d(8, 8, 3, 1, 1, padding_mode="reflect"), r"part \(Conv2d\).*reflect"),
    "bicubic": (nn.Upsample(scale_factor=2, mode="bicubic"), "`interpolate`.*bicubic"),
    "no_statistics": (nn.BatchNorm2d(8, track_running_stats=False), "each batch's statistics"),
    "cumulative": (nn.BatchNorm2d(8, momentum=None), r"part \(BatchNorm2d\).*momentum is None"),
    "whole_layer_norm": (nn.LayerNorm([8, 16, 16]), "not over channels alone"),
    "computed_weight": (timm.layers.StdConv2d(8, 8, 3), r"StdConv2d.*changes part\.weight"),
    "shared": (lambda n, x: n.conv(n.conv(x)), r"share weights: conv \(Conv2d\)"),
    "values": (lambda n, x: x if x.mean() > 0 else -x, r"`bool` in the model \(Net\).*values"),
    "dropout_always": (lambda n, x: F.dropout(x), "`dropout`.*training=self.training"),
    "noise": (lambda n, x: x + torch.randn_like(x) if n.training else x, "`randn_like`"),
    "unscaled": (timm.layers.DropPath(0.1, scale_by_keep=False), r"DropPath\).*does not scale"),
    "whole_batch": (torchvision.ops.StochasticDepth(0.1, "batch"), "`bernoulli`.*random"),
    "coin": (lambda n, x: x.relu() if n.training and random.random() < 2 else x, "`random`"),
    "training_only": (lambda n, x: x.relu() if n.training else x, "`relu`.*between training and"),
    "detach": (lambda n, x: x.detach(), "`detach`"),
    "through_view": (through_view, "changed in place"),
    "assigned": (assigned, "`setitem`"),
    "shuffled": (shuffled, "`unflatten`"),
    "along_width": (lambda n, x: torch.cat([x, x], 3), "`cat`.*does not join channels"),
    "alpha": (lambda n, x: torch.add(x, x, alpha=2), "`add`.*alpha"),
    "by_size": (lambda n, x: n.conv(x) if x.shape[3] > 16 else x, r"size.*size=\[16, 16\]"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refuses(name: str) -> None:
    body, message = REFUSED[name]
    model = Net(lambda n, x: n.part(x), part=body) if isinstance(body, nn.Module) else Net(body)
    with pytest.raises(cohort.UnsupportedModel, match=message):
        cohort.save(model, torch.randn(1, 3, 16, 16), "saved")
    assert not Path("saved").exists()


def test_takes_a_model_for_one_size_when_told_so() -> None:
    model = in_float64(Net(lambda n, x: n.conv(x) if x.shape[3] > 16 else x))
    cohort.save(model, torch.randn(1, 3, 16, 16), "saved", mean=0, std=1, size=16)
    check_evaluation(model, (16, 16))


class DropConnect(nn.Module):
    """As efficientnet_pytorch and Transformers have it."""

    def forward(self, x: Tensor) -> Tensor:
        return x / 0.6 * torch.floor(0.6 + torch.rand(len(x), 1, 1, 1)) if self.training else x


@pytest.mark.parametrize(
    ("part", "line"),
    [
        (nn.Dropout(0.25, inplace=True), "{kind: dropout, p: 0.25}"),
        (nn.Dropout2d(0.125), "{kind: dropout2d, p: 0.125}"),
        (timm.layers.DropPath(0.3), "{kind: drop_path, p: 0.3}"),
        (torchvision.ops.StochasticDepth(0.2, "row"), "{kind: drop_path, p: 0.2}"),
        (DropConnect(), "{kind: drop_path, p: 0.4}"),
    ],
)
def test_keeps_the_rates_of_training(part: nn.Module, line: str) -> None:
    cohort.save(Net(lambda n, x: n.part(x), part=part).eval(), torch.randn(1, 3, 8, 8), "saved")
    assert line in Path("saved/net.yaml").read_text()
