#!/usr/bin/env python3
"""Measures how often `cohort diagnose` is right, on PyTorch models with known faults.

For each case and seed it trains a small ResNet in PyTorch on Fashion-MNIST, imports it, diagnoses
it and runs the advice. It prints a Markdown table, and draws three ladders as FOLDER/ladder.svg.
Trained models are kept in FOLDER and reused.
The thresholds, and which faults are mild, were fixed on seeds 1, 201 and 202, so count on others.
"""

import argparse
import gzip
import json
import os
import shlex
import shutil
import struct
import subprocess
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

MEAN, STD = 0.286, 0.32
TRAINING_IMAGES, VALIDATION_IMAGES, CLASSES = 10_000, 4_000, 10


@dataclass(frozen=True)
class Case:
    name: str
    verdict: str  # the right one
    batch: int = 32
    accumulate: int = 1
    images: int = 16_000  # seen in training; small batches are slow, so they see fewer
    adam: bool = False
    momentum: float = 0.1  # BatchNorm's
    class_run: int = 0  # consecutive examples of one class; 0 shuffles
    lose_buffers: bool = False
    val: str = "val"
    mild: bool = False  # it costs about a point, which is less than `diagnose` can see


CASES = [
    Case("no fault", "healthy"),
    Case("no fault, Adam at batch 64", "healthy", batch=64, adam=True),
    Case("no fault, batch 16 x 4", "healthy", batch=16, accumulate=4),
    Case("batch 1", "batch_dependence", batch=1, images=3_000),
    Case("batch 2", "small_batches", batch=2, images=6_000),
    Case("batch 1 x 8 accumulated", "batch_dependence", batch=1, accumulate=8, images=3_000),
    Case("batch 2 x 8 accumulated", "small_batches", batch=2, accumulate=8, images=6_000),
    Case("one class in a batch", "batch_dependence", class_run=32),
    Case("four classes in a batch", "small_batches", class_run=8),
    Case("momentum 0.001", "statistics", momentum=0.001),
    Case(
        "momentum 0.99 at batch 8", "statistics", batch=8, momentum=0.99, images=10_000, mild=True
    ),
    Case("lost buffers", "statistics", lose_buffers=True),
    Case("paler validation images", "shift", val="pale"),
    Case("noisy validation images", "shift", val="noisy"),
    Case("momentum 0.005", "statistics", momentum=0.005, mild=True),
    Case("batch 4", "small_batches", batch=4, images=8_000),
    Case("momentum 0.003", "statistics", momentum=0.003),
]


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, outputs // inputs, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        if padding := (y.shape[1] - x.shape[1]) // 2:
            x = nn.functional.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, padding, padding))
        return (x + y).relu()


def resnet8(width: int = 8) -> nn.Module:
    return nn.Sequential(
        OrderedDict(
            conv1=nn.Conv2d(1, width, 3, padding=1, bias=False),
            bn1=nn.BatchNorm2d(width),
            relu=nn.ReLU(),
            layer1=nn.Sequential(Block(width, width)),
            layer2=nn.Sequential(Block(width, 2 * width)),
            layer3=nn.Sequential(Block(2 * width, 4 * width)),
            pool=nn.AdaptiveAvgPool2d(1),
            flatten=nn.Flatten(),
            fc=nn.Linear(4 * width, CLASSES),
        )
    )


def read_set(source: Path, part: str, count: int) -> tuple[Tensor, Tensor]:
    """The first images, halved to 14 x 14, as whole numbers from 0 to 255; and their labels."""

    def read(name: str, header: int) -> Tensor:
        content = gzip.decompress((source / f"{part}-{name}-ubyte.gz").read_bytes())
        return torch.from_numpy(np.frombuffer(content, np.uint8, offset=header).copy())

    images = read("images-idx3", 16).reshape(-1, 1, 28, 28)[:count].float()
    return nn.functional.avg_pool2d(images, 2).round(), read("labels-idx1", 8)[:count].long()


def write_set(folder: Path, name: str, images: Tensor, labels: Tensor) -> None:
    for part, values in ("images", images[:, 0].round().clamp(0, 255)), ("labels", labels):
        header = struct.pack(f">{1 + values.ndim}I", 0x800 + values.ndim, *values.shape)
        (folder / f"{name}-{part}").write_bytes(header + values.byte().numpy().tobytes())


def batches(case: Case, labels: Tensor) -> Iterator[Tensor]:
    while True:
        order = torch.randperm(len(labels))
        if case.class_run:
            parts = [order[labels[order] == c].split(case.class_run) for c in range(CLASSES)]
            runs = [run for part in parts for run in part if len(run) == case.class_run]
            order = torch.cat([runs[i] for i in torch.randperm(len(runs))])
        yield from (batch for batch in order.split(case.batch) if len(batch) == case.batch)


def train(case: Case, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
    model = resnet8()
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = case.momentum
    step_batch = case.batch * case.accumulate
    steps = case.images // step_batch
    optimizer = (
        torch.optim.Adam(model.parameters(), 0.01)
        if case.adam
        else torch.optim.SGD(model.parameters(), 0.05 * (step_batch / 32) ** 0.5, momentum=0.9)
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    inputs, loader = (images / 255 - MEAN) / STD, batches(case, labels)
    for _ in range(steps):
        optimizer.zero_grad()
        for _ in range(case.accumulate):
            batch = next(loader)
            loss = nn.functional.cross_entropy(model(inputs[batch]), labels[batch])
            torch.autograd.backward(loss / case.accumulate)
        optimizer.step()
        schedule.step()
    if case.lose_buffers:
        for norm in norms:
            norm.reset_running_stats()
    return model.state_dict()


@dataclass
class Outcome:
    verdict: str
    trained_at: str
    before: float
    after: list[float]  # for each command that the diagnosis gives
    precise: float  # after `recalibrate`, whether or not it was advised
    ladder: dict[int, float]  # top-1 at each norm batch


def examine(case: Case, weights: Path) -> Outcome:
    """Does what a user would do, in a fresh folder beside the weights."""
    folder = weights.with_suffix("")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()

    def run(command: str) -> str:
        done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command}\nfailed in {folder}:\n{done.stderr}")
        return done.stdout

    def top1(checkpoint: str) -> float:
        return float(json.loads(run(f"cohort eval {checkpoint} {val} --json"))["top1"])

    val = f"data.val=../{case.val}-images"
    run(f"cohort import ../{weights.name} model.h5 data.mean={MEAN} data.std={STD}")
    diagnosis = json.loads(run(f"cohort diagnose model.h5 data.train=../train-images {val} --json"))
    after = []
    for finding in diagnosis["findings"]:
        for remedy in finding["remedies"]:
            run(remedy["command"])
            after.append(top1(shlex.quote(remedy["result"])))
    run("cohort recalibrate model.h5 precise.h5 data.train=../train-images --force")
    guess = diagnosis["seems_trained_at"] or {}
    trained_at = "sorted" if guess.get("sorted_by_class") else str(guess.get("norm_batch", "?"))
    ladder = {rung["norm_batch"]: rung["top1"] for rung in diagnosis["by_norm_batch"]}
    verdict = diagnosis["verdict"]
    return Outcome(verdict, trained_at, top1("model.h5"), after, top1("precise.h5"), ladder)


def draw_ladders(results: dict[Case, list[Outcome]], path: Path) -> None:
    looks = {
        "batch 1": (1, "#D55E00", 9),
        "batch 2": (2, "#E69F00", 5),
        "no fault": (32, "#0072B2", 7),
    }
    curves, points = [], ""
    for case, outcomes in results.items():
        if case.name in looks:
            batch, colour, marker = looks[case.name]
            title = f"Trained at {batch}: {outcomes[0].verdict}"
            curves.append(
                f"'-' with linespoints lw 2 pt {marker} lc rgb '{colour}' title '{title}'"
            )
            points += (
                "".join(f"{size} {top1}\n" for size, top1 in outcomes[0].ladder.items()) + "e\n"
            )
    script = f"""set terminal svg size 640,340 font 'sans-serif,14' background 'white' noenhanced
        set logscale x 2; set grid ytics lc rgb '#dddddd' lt 1; set key bottom center; set border 3
        set tics nomirror; set xrange [0.85:75]; set yrange [0:100]
        set xlabel 'Norm batch of the scoring'; set ylabel 'Top-1 with batch statistics (%)'
        plot {", ".join(curves)}\n{points}"""
    path.write_bytes(subprocess.check_output(["gnuplot"], input=script.encode()))


def print_table(results: dict[Case, list[Outcome]]) -> None:
    print("| Model | Right verdict | Given | Seems trained at | Top-1 | After the first command |")
    print("|---|---|---|---|--:|--:|")
    for case in sorted(results, key=lambda case: (case.mild, case.verdict, case.name)):
        outcomes = results[case]
        verdicts = Counter(outcome.verdict for outcome in outcomes)
        given = f"{verdicts.pop(case.verdict, 0)} of {len(outcomes)}"
        given += "".join(f"; {count} `{verdict}`" for verdict, count in verdicts.items())
        cells = (
            f"Mild: {case.name}" if case.mild else case.name[0].upper() + case.name[1:],
            f"`{case.verdict}`",
            given,
            ", ".join(outcome.trained_at for outcome in outcomes),
            ", ".join(f"{outcome.before:.0f}" for outcome in outcomes),
            ", ".join(f"{outcome.after[0]:.0f}" if outcome.after else "–" for outcome in outcomes),
        )
        print(f"| {' | '.join(cells)} |")


def print_totals(results: dict[Case, list[Outcome]]) -> None:
    pairs = [(case, outcome) for case, outcomes in results.items() for outcome in outcomes]
    for title, chosen in ("All", pairs), ("Not mild", [p for p in pairs if not p[0].mild]):
        wrong = [outcome.verdict for case, outcome in chosen if outcome.verdict != case.verdict]
        print(
            f"{title}: {len(chosen) - len(wrong)} right verdicts of {len(chosen)}, "
            f"and {wrong.count('healthy')} faulty models called healthy."
        )
    mild = [outcome.precise - outcome.before for case, outcome in pairs if case.mild]
    print(f"Points that recalibrate gives the mild: {', '.join(f'{gain:.1f}' for gain in mild)}.")
    gains = [after - outcome.before for _, outcome in pairs for after in outcome.after]
    print(
        f"Commands that lowered the score: {sum(gain < 0 for gain in gains)} of {len(gains)}. "
        f"The least gain: {min(gains):.1f} points."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[301, 302])
    parser.add_argument("--build", type=Path, default=Path("build"), help="where cohort is")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--train-only", action="store_true", help="only fill the folder")
    arguments = parser.parse_args()
    folder: Path = arguments.folder
    os.environ["PATH"] = f"{arguments.build.resolve()}{os.pathsep}{os.environ['PATH']}"
    torch.set_num_threads(1)

    folder.mkdir(parents=True, exist_ok=True)
    images, labels = read_set(arguments.data, "train", TRAINING_IMAGES)
    val_images, val_labels = read_set(arguments.data, "t10k", VALIDATION_IMAGES)
    torch.manual_seed(0)
    write_set(folder, "train", images, labels)
    write_set(folder, "val", val_images, val_labels)
    write_set(folder, "pale", 0.6 * val_images + 60, val_labels)
    write_set(folder, "noisy", val_images + 40 * torch.randn_like(val_images), val_labels)

    results: dict[Case, list[Outcome]] = {case: [] for case in CASES}
    for number, case in enumerate(CASES):
        for seed in arguments.seeds:
            weights = folder / f"{case.name.replace(' ', '-').replace(',', '')}-{seed}.safetensors"
            if not weights.exists():
                torch.manual_seed(1000 * seed + number)
                save_file(train(case, images, labels), weights)
            if not arguments.train_only:
                results[case].append(examine(case, weights))
    if not arguments.train_only:
        print_table(results)
        print()
        print_totals(results)
        draw_ladders(results, folder / "ladder.svg")


if __name__ == "__main__":
    main()
