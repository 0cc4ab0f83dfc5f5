"""`diagnose`, on small models with known faults."""

import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cohort
import pytest
import torch
from cohort.loaders import Batches, Labels, write_list
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

CLASSES = 4


def stripes(count: int) -> TensorDataset:
    """Each class is a tint and a direction of stripes, under noise. They are sorted by class."""
    labels = torch.arange(count) * CLASSES // count
    lines = (torch.arange(8) % 2 - 0.5).expand(8, 8)
    patterns = torch.stack([lines, lines.T])[labels % 2, None]
    tints = torch.tensor([[0.5, 0, -0.5], [-0.5, 0, 0.5]])[labels // 2, :, None, None]
    return TensorDataset(2 + 3 * (patterns + tints + 0.5 * torch.randn(count, 3, 8, 8)), labels)


def trained(model: nn.Module, loader: DataLoader[Any]) -> nn.Module:
    optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
    for _ in range(4):
        for images, labels in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(images), labels).backward()
            optimizer.step()
    return model


def classifier() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3)),
        *(nn.BatchNorm2d(8), nn.SiLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()),
        nn.Linear(8, CLASSES),
    )


def accuracy(model: nn.Module, data: TensorDataset) -> float:
    images, labels = data.tensors
    return 100 * float((copy.deepcopy(model).eval()(images).argmax(1) == labels).float().mean())


def speaks_pytorch(report: cohort.Report) -> bool:
    return not re.search(r"cohort |--\w|\b(data|norm|eval|batch)\.[a-z]", str(report))


def test_finds_a_model_healthy_and_leaves_it_so() -> None:
    train, val = DataLoader(stripes(512), 32, shuffle=True), stripes(400)
    model = trained(classifier(), train)
    state, generator = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    report = cohort.diagnose(model, train, DataLoader(val, 64))
    assert (report.verdict, report.repaired) == ("healthy", None)
    assert str(report).startswith("verdict: healthy\n") and speaks_pytorch(report)
    assert report.details["scores"]["val"]["running"]["top1"] == pytest.approx(accuracy(model, val))
    assert report.details["measured_at_norm_batch"] == 32
    assert model.training and torch.equal(torch.get_rng_state(), generator)
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)


def test_repairs_lost_statistics() -> None:
    train, val = DataLoader(stripes(512), 32, shuffle=True), stripes(400)
    model = nn.DataParallel(trained(classifier(), train))
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.running_mean, module.running_var = torch.zeros(8), torch.ones(8)
    as_dicts = ({"pixel_values": x, "labels": y, "id": y} for x, y in DataLoader(val, 50))
    report = cohort.diagnose(model, train, as_dicts)
    assert report.verdict == "statistics" and report.repaired and speaks_pytorch(report)
    assert "model.load_state_dict(report.repaired)" in str(report)
    assert accuracy(model, val) < 80
    model.load_state_dict(report.repaired, strict=True)
    assert accuracy(model, val) > 95


def test_finds_a_model_that_needs_its_batch() -> None:
    train = DataLoader(stripes(256), 1, shuffle=True)
    model = classifier()
    model[0] = nn.Conv2d(3, 8, 3, padding=1)
    images, labels = train.dataset.tensors  # type: ignore[attr-defined]
    images *= torch.exp(2 * torch.randn(len(images), 1, 1, 1)).clamp(max=4)
    labels %= 2  # the stripes survive a norm over one image, and the tints do not
    report = cohort.diagnose(trained(model, train), train)
    assert report.verdict == "batch_dependence" and report.repaired is None
    assert "Its norm batch was 1." in " ".join(str(report).split())
    assert "SyncBatchNorm" in str(report) and speaks_pytorch(report)


def test_does_not_take_stale_later_layers_for_another_net() -> None:
    train = DataLoader(stripes(512), 32, shuffle=True)
    model = trained(classifier(), train)
    model.state_dict()["4.running_mean"].add_(10 * torch.randn(8))
    assert cohort.diagnose(model, train).verdict == "statistics"


@pytest.mark.parametrize(("task", "outputs"), [("multilabel", 3), ("regress", 3), ("regress", 1)])
def test_takes_tags_and_numbers(task: Any, outputs: int) -> None:
    model = nn.Sequential(nn.BatchNorm2d(3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    model.append(nn.Linear(3, outputs))
    images = torch.randn(400, 3, 1, 1) + 0.1 * torch.randn(400, 3, 4, 4)
    with torch.no_grad():
        numbers = model.eval()(images)
    labels = numbers > 0 if task == "multilabel" else numbers.squeeze()
    model[0].running_var = torch.tensor([100, 0.01, 1])
    report = cohort.diagnose(model, DataLoader(TensorDataset(images, labels), 100), task=task)
    assert report.verdict == "statistics" and report.repaired and speaks_pytorch(report)
    precise = report.details["scores"]["train"]["precise"]
    assert precise["map"] > 98 if task == "multilabel" else precise["r2"] > 0.98
    assert ("mAP" if task == "multilabel" else "MAE") in str(report)


def test_takes_another_size_for_validation() -> None:
    train, (images, labels) = DataLoader(stripes(512), 32, shuffle=True), stripes(200).tensors
    model, val = trained(classifier(), train), TensorDataset(images.repeat(1, 1, 2, 1), labels)
    scores = cohort.diagnose(model, train, DataLoader(val, 64)).details["scores"]
    loss = F.cross_entropy(model.eval()(val.tensors[0]), labels).item()
    assert scores["val"]["running"]["loss"] == pytest.approx(loss, rel=1e-3)


def test_takes_masks_of_several_sizes() -> None:
    def batches(count: int) -> Iterator[tuple[Tensor, Tensor]]:
        for i in range(count):
            images = torch.randn(4, 3, 8, 8 + 4 * (i % 2))
            masks = images.argmax(1)
            masks[:, 0] = 255
            yield images, masks[:, None]

    model = nn.Sequential(nn.Conv2d(3, 3, 1, bias=False), nn.BatchNorm2d(3))
    model[0].weight.data = torch.eye(3)[:, :, None, None]
    model[1].running_mean = torch.tensor([2.0, 0, -2])
    report = cohort.diagnose(model, batches(10**9), list(batches(10)), examples=40)
    scores = report.details["scores"]["val"]
    assert scores["running"]["miou"] < 50 and scores["precise"]["miou"] > 90
    assert "mIoU" in str(report) and speaks_pytorch(report)


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("whole_batches", [False, True])
def test_samples_all_of_a_sorted_loader(as_list: bool, whole_batches: bool) -> None:
    loader = DataLoader(stripes(400), 10)
    batches = Batches(list(loader) if as_list else loader, "val_loader")
    labels = torch.cat([labels for _, labels in batches.sample(80, whole_batches)])
    assert labels.bincount().tolist() == [20] * CLASSES


def test_takes_one_hot_and_float_labels() -> None:
    images = torch.randn(2, 1, 4, 4)
    batches = [(images, torch.tensor([[0.3, 0.7], [1, 0]])), (images, torch.tensor([[0.0], [1]]))]
    write_list(Path("a.csv"), batches, Labels("classify", 2))
    assert re.findall(r",(\d)", Path("a.csv").read_text()) == ["1", "0", "0", "1"]


@pytest.mark.parametrize(
    ("loader", "message"),
    [
        ([], "train_loader gives no batch"),
        ([torch.zeros(2, 3, 8, 8)], r"must give \(images, labels\)"),
        (stripes(4), "N×C×H×W"),
        ([(torch.zeros(2, 3, 8, 8), torch.tensor([0, 4]))], "the label 4, but the model has 4"),
        ([(torch.zeros(2, 3, 8, 8), torch.tensor([0, 0.5]))], "fractions"),
        ([(torch.zeros(2, 3, 8, 8), torch.ones(2, 4))], 'task="multilabel"'),
    ],
)
def test_refuses_a_loader(loader: Any, message: str) -> None:
    with pytest.raises(ValueError, match=message):
        cohort.diagnose(classifier(), loader)


def test_says_how_to_name_the_program(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("COHORT", "./absent")
    with pytest.raises(cohort.ProgramError, match="PATH.*COHORT"):
        cohort.diagnose(classifier(), DataLoader(stripes(8), 4))
