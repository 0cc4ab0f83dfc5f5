"""The folder that `save` writes, and what it leaves alone."""

import json
import random
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cohort
import pytest
import torch
import transformers
from safetensors.torch import load_file
from support import check_evaluation, check_training, in_float64, save
from torch import Tensor, nn

from models import HandWritten, UNet, pad_to

EXAMPLE = torch.randn(5, 3, 32, 32)


def small(norm: Callable[[int], nn.Module] = nn.BatchNorm2d, outputs: int = 3) -> nn.Sequential:
    return nn.Sequential(
        *(nn.Conv2d(3, 4, 3, 2, bias=False), norm(4), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, outputs)),
    )


def config() -> Any:
    return json.loads(Path("saved/config.json").read_text())


def test_writes_the_folder() -> None:
    model = small()
    cohort.save(
        model, EXAMPLE, "saved", mean=0.5, std=(1, 2, 3), classes="abc", resize=36, size=(32, 32)
    )
    assert Path("saved/net.yaml").read_text().splitlines()[1:] == [
        "layers:",
        '  - {name: "0", kind: conv, out_channels: 4, kernel_size: 3, stride: 2, bias: false}',
        '  - {name: "1", kind: norm}',
        "  - {kind: relu}",
        "  - {kind: adaptive_avg_pool}",
        '  - {name: "5", kind: linear, out_features: classes}',
    ]
    assert config() == {
        **{"cohort_format": 1, "norm": "batch", "mean": [0.5], "std": [1, 2, 3]},
        **{"resize": 36, "size": [32, 32], "classes": ["a", "b", "c"]},
    }
    torch.testing.assert_close(load_file("saved/model.safetensors"), dict(model.state_dict()))
    example = load_file("saved/example.safetensors")
    assert torch.equal(example["input"], EXAMPLE[:2])
    assert torch.equal(example["output"], model.eval()(EXAMPLE[:2]))


@pytest.mark.parametrize("fails", [False, True])
def test_leaves_the_model_as_it_was(fails: bool) -> None:
    model = nn.Sequential(HandWritten(), nn.Softplus() if fails else nn.Identity()).bfloat16()
    model[0].bn2.eval()
    before = [dict(vars(module)) for module in model.modules()]
    state = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    generators = torch.get_rng_state(), random.getstate()
    try:
        cohort.save(model, EXAMPLE, "saved")
        assert load_file("saved/model.safetensors")["0.fc1.weight"].dtype == torch.float32
    except cohort.UnsupportedModel:
        assert fails
    assert [vars(module) for module in model.modules()] == before
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in model.modules())
    torch.testing.assert_close(dict(model.state_dict()), state, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), generators[0]) and random.getstate() == generators[1]


@pytest.mark.parametrize("name", ["net.yaml", "model.safetensors", "config.json"])
def test_replaces_only_its_own_files(name: str) -> None:
    cohort.save(small(), EXAMPLE, "saved")
    cohort.save(HandWritten(), EXAMPLE, "saved")
    Path("saved", name).write_text("mine")
    before = {path: path.read_bytes() for path in Path("saved").iterdir()}
    with pytest.raises(FileExistsError, match=name):
        cohort.save(small(), EXAMPLE, "saved")
    assert {path: path.read_bytes() for path in Path("saved").iterdir()} == before


@pytest.mark.parametrize(
    ("example", "arguments", "message"),
    [
        (EXAMPLE[0], {}, "N×C×H×W"),
        (EXAMPLE, {"mean": [0, 1]}, "mean has 2 numbers"),
        (EXAMPLE, {"classes": ["a", "b"]}, "classes has 2 names, for 3 outputs"),
        (EXAMPLE, {"size": 224}, "size is 224"),
        (EXAMPLE / 0, {}, "not finite"),
    ],
)
def test_refuses_arguments(example: Tensor, arguments: dict[str, Any], message: str) -> None:
    with pytest.raises(ValueError, match=message):
        cohort.save(small(), example, "saved", **arguments)


@pytest.mark.parametrize(
    ("norm", "kind"),
    [
        (nn.SyncBatchNorm, "batch"),
        (lambda channels: nn.BatchNorm2d(channels).eval(), "frozen"),
        (lambda channels: nn.GroupNorm(2, channels), "group"),
        (nn.InstanceNorm2d, "instance"),
        (nn.Identity, "none"),
    ],
)
def test_names_the_norm(norm: Callable[[int], nn.Module], kind: str) -> None:
    model = in_float64(small(norm))
    cohort.save(model, EXAMPLE, "saved", mean=0, std=1)
    assert config()["norm"] == kind
    assert "type:" not in Path("saved/net.yaml").read_text()
    check_evaluation(model, (32, 32))


@pytest.mark.parametrize("wrapper", ["DataParallel", "DistributedDataParallel", "compile"])
def test_keeps_a_wrappers_names(wrapper: str) -> None:
    inner = in_float64(small())
    if wrapper == "DistributedDataParallel":
        store = torch.distributed.HashStore()
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    try:
        wrap = getattr(nn.parallel, wrapper, lambda model: torch.compile(model, backend="eager"))
        model = wrap(inner)
        save(model)
        check_training(model, (32, 32))
    finally:
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()


class Returning(nn.Module):
    def __init__(self, pack: Callable[[Tensor, Tensor], Any], outputs: int = 3) -> None:
        super().__init__()
        self.net, self.pack = small(outputs=outputs), pack

    def forward(self, x: Tensor) -> Any:
        features = self.net[:-1](x)
        return self.pack(features, self.net[-1](features))


@pytest.mark.parametrize(
    ("pack", "outputs"),
    [
        (lambda features, logits: (logits, features), 3),
        (lambda features, logits: (features, logits), 3),
        (lambda features, logits: (logits, logits.argmax(1)), 3),
        (lambda features, logits: {"embedding": features, "out": logits}, 3),
        (lambda features, logits: logits.softmax(-1), 3),
        (lambda features, logits: logits.sigmoid_().squeeze(1), 1),
    ],
)
def test_finds_the_logits(pack: Callable[[Tensor, Tensor], Any], outputs: int) -> None:
    model = Returning(pack, outputs).eval()
    cohort.save(model, EXAMPLE, "saved")
    assert torch.equal(load_file("saved/example.safetensors")["output"], model.net(EXAMPLE[:2]))
    last = Path("saved/net.yaml").read_text().splitlines()[-1]
    assert last.endswith(f"out_features: {'classes' if outputs > 1 else 1}}}")


def test_trains_a_model_with_one_output() -> None:
    model = in_float64(UNet(pad_to, outputs=1))
    save(model)
    check_evaluation(model, (12, 12))
    check_training(model, (12, 12))


def test_takes_a_model_of_transformers() -> None:
    settings = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    model = in_float64(transformers.ResNetForImageClassification(settings))
    save(model)
    check_training(model, (32, 32))


def test_has_the_programs_version() -> None:
    root = Path(__file__).parents[2]
    version = re.findall('COHORT_VERSION (".*")', (root / "src/base/release.h").read_text())[0]
    assert f"version = {version}" in (root / "python/pyproject.toml").read_text()
