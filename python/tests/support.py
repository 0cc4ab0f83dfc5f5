"""Runs cohort-f64 beside PyTorch."""

import json
import re
import subprocess
from pathlib import Path

import cohort
import torch
from cohort.loaders import Labels, write_list
from cohort.tracing import outputs_of
from conftest import BUILD
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

TOLERANCE = 1e-9
STEPS, RATE, BATCH = 3, 0.01, 8


def run(*arguments: str, ranks: int = 1) -> str:
    launcher = ["mpirun", "-np", str(ranks)] if ranks > 1 else []
    done = subprocess.run(
        [*launcher, BUILD / "cohort-f64", *arguments], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_float64(model: nn.Module) -> nn.Module:
    model.double()
    for tensor in model.state_dict().values():
        if tensor.is_floating_point() and tensor.squeeze().dim() <= 1:
            tensor.add_(0.2 * torch.rand(tensor.shape))  # a zero or a one would hide a mistake
    return model


def logits_of(model: nn.Module, images: Tensor) -> Tensor:
    logits = outputs_of(model(images))[0]
    return torch.cat([torch.zeros_like(logits), logits], 1) if logits.shape[1] == 1 else logits


def write_set(name: str, model: nn.Module, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """One batch with random labels, as NAME.csv."""
    images = torch.randn(BATCH, 3, *size).double()
    with torch.no_grad():
        _, classes, *sides = logits_of(model.eval(), images).shape
    labels = torch.randint(classes, (BATCH, *sides)) if sides else torch.arange(BATCH) % classes
    write_list(
        Path(f"{name}.csv"), [(images, labels)], Labels("segment" if sides else "classify", classes)
    )
    return images, labels


def save(model: nn.Module, size: tuple[int, int] = (32, 32)) -> None:
    example = torch.randn(2, 3, *size).double()
    with torch.no_grad():
        classes = logits_of(model.eval(), example).shape[1]
    cohort.save(model, example, "saved", mean=0, std=1, classes=[str(i) for i in range(classes)])


def check_evaluation(model: nn.Module, size: tuple[int, int]) -> None:
    """`import` checks the saved example. This adds images of the given size."""
    images, labels = write_set("val", model, size)
    run("import", "saved", "imported.h5")
    loss = json.loads(run("eval", "imported.h5", "data.val=val.csv", "--json"))["loss"]
    expected = F.cross_entropy(logits_of(model.eval(), images), labels).item()
    assert abs(loss - expected) <= TOLERANCE * max(1, expected)


def check_training(model: nn.Module, size: tuple[int, int]) -> None:
    """Without dropout, whose random numbers differ. The model ends with Cohort's weights."""
    images, labels = write_set("train", model, size)
    net = Path("saved/net.yaml")
    net.write_text(re.sub(r"\bp: [\d.e-]+", "p: 0", net.read_text()))
    run(
        *("train", "/dev/null", "model.init=saved", "norm.type=sync", "run.dir=run"),
        f"batch.per_device={BATCH // 2}",
        *("data.train=train.csv", "data.order=sequential", "eval.stats=running"),
        *(f"optim.lr={RATE}", "schedule.type=constant", f"train.steps={STEPS}"),
        ranks=2,
    )
    run("export", "run/checkpoint.h5", "trained.safetensors")

    model.eval()
    for module in model.modules():
        module.training = isinstance(module, nn.modules.batchnorm._BatchNorm)
    optimizer = torch.optim.SGD(model.parameters(), RATE, momentum=0.9, weight_decay=1e-4)
    for _ in range(STEPS):
        optimizer.zero_grad()
        F.cross_entropy(logits_of(model, images), labels).backward()
        optimizer.step()
    expected = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    model.load_state_dict(load_file("trained.safetensors"), strict=True)
    torch.testing.assert_close(dict(model.state_dict()), expected, rtol=TOLERANCE, atol=TOLERANCE)
