#!/usr/bin/env python3
"""Times whole training steps beside PyTorch on the same cores, and prints Markdown tables.

The contenders take turns, round after round, so that a change in the machine's pace hits all alike.
A turn gives its median step time. A speed is the median over the rounds, and so is a ratio, which
is taken within each round.
Needs the packages of scripts/requirements.txt, two cores, and an otherwise idle machine.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / "dev"))

from contenders import (  # noqa: E402
    KEEP_MEMORY,
    Turn,
    Work,
    add_common_flags,
    cohort,
    onnx_runners,
    print_header,
    print_row,
    pytorch,
    ratio_text,
    speed_text,
    take_turns,
)

Row = TypeVar("Row")

UNET_NAME = "U-Net on ResNet-18, 360×480, batch 2"  # beside segmentation_models_pytorch's
UNET = Work("resnet18", 360, 2, unet=True)

MOBILE = {  # beside timm's
    "MobileNetV3-Small, 224×224, batch 16": Work("mobilenetv3_small_100", 224, 16),
    "MobileNetV3-Large, 224×224, batch 16": Work("mobilenetv3_large_100", 224, 16),
    "EfficientNet-B0, 224×224, batch 16": Work("efficientnet_b0", 224, 16),
}

AGAINST_PYTORCH = {
    "ResNet-20, batch 32": Work(),
    "ResNet-20, batch 32, GroupNorm": Work(norm="group"),
    "ResNet-20, batch 32, two threads": Work(threads=2),
    "ResNet-20, batch 2": Work(batch=2),
    "ResNet-20, 2 ranks × 2": Work(batch=2, ranks=2),
    "ResNet-8, 28×28, batch 16": Work("resnet8", 28, 16),
    "ResNet-18, 224×224, batch 16": Work("resnet18", 224, 16),
    "ResNet-50, 224×224, batch 8": Work("resnet50", 224, 8),
}

IN_EACH_PRECISION = {
    "bf16: ResNet-20, batch 32": Work(precision="bf16"),
    "bf16: ResNet-18, 224×224, batch 16": Work("resnet18", 224, 16, precision="bf16"),
    "bf16: ResNet-50, 224×224, batch 8": Work("resnet50", 224, 8, precision="bf16"),
    "bf16: ResNet-50, 224×224, batch 2": Work("resnet50", 224, 2, precision="bf16"),
    f"bf16: {UNET_NAME}": replace(UNET, precision="bf16"),
    "fp32: ResNet-18, 224×224, batch 16": Work("resnet18", 224, 16),
    "fp32: ResNet-50, 224×224, batch 8": Work("resnet50", 224, 8),
    "fp32: ResNeXt-50, 224×224, batch 8": Work("resnext50_32x4d", 224, 8),
    f"fp32: {UNET_NAME}": UNET,
}

INFERENCE = {
    f"{precision}: {name}, inference on {batch}": Work(
        arch, 224, batch, precision=precision, inference=True
    )
    for name, arch, batches in (
        ("ResNet-50", "resnet50", (8, 1)),
        ("MobileNetV3-Large", "mobilenetv3_large_100", (1,)),
    )
    for batch in batches
    for precision in ("fp32", "bf16")
}

THREADS = {"ResNet-18, 224×224, batch 1": Work("resnet18", 224, 1)}
MEMORY = {"ResNet-50, 224×224, batch 16": Work("resnet50", 224, 16), UNET_NAME: UNET} | MOBILE

RECIPE = (
    *("optim.type=adamw", "optim.clip_norm=1", "optim.ema=0.999", "loss.label_smoothing=0.1"),
    *("model.dropout=0.1", "data.augment=[erase,mixup,cutmix]"),
)

AGAINST_ITSELF = {
    "2 ranks × 32 against 1 × 32": (Work(ranks=2), Work()),
    "SyncBN against BatchNorm, 2 ranks × 2": (
        Work(batch=2, ranks=2, norm="sync"),
        Work(batch=2, ranks=2),
    ),
    "16 devices × 2 against 1 × 32, one rank": (Work(batch=2, devices=16), Work()),
    "the whole recipe against plain SGD": (Work(keys=RECIPE), Work()),
    "standardised weights against plain ones": (
        Work(keys=("model.standardize_weights=true",)),
        Work(),
    ),
    **{
        f"norm.type={norm} against batch": (Work(norm=norm), Work())
        for norm in ("layer", "instance", "rms", "frn", "renorm", "frozen", "none")
    },
}


def gflop_an_image(args: argparse.Namespace, work: Work) -> float:
    return float(cohort(args, replace(work, batch=2, ranks=1), 0.01)()["gflop"] / 2)


def fma_peak() -> float:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O2", "-march=native", "-ffp-contract=fast"]
        subprocess.check_call(["cc", *flags, str(HERE / "dev/fma_peak.c"), "-o", f"{folder}/peak"])
        return max(float(subprocess.check_output(f"{folder}/peak")) for _ in range(3))


def chosen(args: argparse.Namespace, rows: dict[str, Row]) -> dict[str, Row]:
    return {name: row for name, row in rows.items() if any(o in name for o in args.only or [""])}


def race(
    args: argparse.Namespace, work: Work, *others: Turn
) -> tuple[list[str], list[float], list[list[float]]]:
    """The cells for Cohort, eager, compiled and the ratio; Cohort's speeds; and the others'."""
    modes = ("eager",) if args.eager_only else ("eager", "compiled")
    with ExitStack() as stack:
        eager, *compiled = (stack.enter_context(pytorch(args, work, m, KEEP_MEMORY)) for m in modes)
        turns = (eager, cohort(args, work), *compiled, *others)
        speeds = take_turns(args.rounds, [(work, turn) for turn in turns])
    ours = speeds.pop(1)
    theirs = speeds[: len(modes)]
    cells = [*map(speed_text, (ours, *theirs)), *["not run"] * args.eager_only]
    ratio = ratio_text(ours, max(theirs, key=statistics.median))
    return [*cells, ratio + " †" * is_emulated(work)], ours, speeds[len(modes) :]


def is_emulated(work: Work) -> bool:
    flags = Path("/proc/cpuinfo").read_text().split()
    return work.precision == "bf16" and not {"avx512_bf16", "amx_bf16", "bf16"} & set(flags)


def print_emulation_note(rows: dict[str, Work]) -> None:
    if any(map(is_emulated, rows.values())):
        print(
            "\n† No win: this CPU has no bf16 instructions, so PyTorch emulates autocast, and is"
            " slower than in fp32. The ratio says nothing about a CPU that has them."
        )


def against_pytorch(args: argparse.Namespace) -> None:
    peak = fma_peak()
    print(f"FMA peak: {peak:.0f} GFLOP/s a core")
    print_header("Images a second", "Cohort", "eager", "compiled", "Ratio", "im2col", "Of peak")
    for name, work in chosen(args, AGAINST_PYTORCH).items():
        cells, ours, (im2col,) = race(
            args, work, cohort(args, replace(work, keys=("run.isa=im2col",)))
        )
        gflops = statistics.median(ours) * gflop_an_image(args, work) / work.threads / work.ranks
        print_row(name, *cells, speed_text(im2col), f"{gflops / peak:.0%}")


def training(args: argparse.Namespace, table: dict[str, Work]) -> None:
    print_header("Training, images a second", "Cohort", "eager", "compiled", "Ratio")
    rows = chosen(args, table)
    for name, work in rows.items():
        print_row(name, *race(args, work)[0])
    print_emulation_note(rows)


def inference(args: argparse.Namespace) -> None:
    peers = ("eager", "compiled", "Ratio", "ONNX Runtime, fp32", "Ratio", "OpenVINO", "Ratio")
    print_header("Images a second", "Cohort", *peers)
    rows = chosen(args, INFERENCE)
    for name, work in rows.items():
        with onnx_runners(args, work, "onnxruntime", "openvino") as turns:
            cells, ours, others = race(args, work, *turns)
        for theirs in others:
            cells += [speed_text(theirs), ratio_text(ours, theirs)]
        print_row(name, *cells)
    print_emulation_note(rows)


def print_pair(args: argparse.Namespace, name: str, *works: Work) -> None:
    """Many of these ratios lie near 1, so they need more and shorter turns."""
    contenders = [(work, cohort(args, work, args.seconds / 4)) for work in works]
    first, second = take_turns(3 * args.rounds, contenders)
    print_row(name, speed_text(first), speed_text(second), ratio_text(first, second))


def against_itself(args: argparse.Namespace) -> None:
    print_header("ResNet-20, images a second", "First", "Second", "Ratio")
    for name, works in chosen(args, AGAINST_ITSELF).items():
        print_pair(args, name, *works)


def threads(args: argparse.Namespace) -> None:
    print_header("Images a second", "Two threads", "One thread", "Ratio")
    for name, work in chosen(args, THREADS).items():
        print_pair(args, name, replace(work, threads=2), work)


def bf16_against_fp32(args: argparse.Namespace) -> None:
    print_header("Cohort, images a second", "bf16", "fp32", "Ratio")
    for name, work in chosen(args, IN_EACH_PRECISION | INFERENCE).items():
        if work.precision == "bf16":
            print_pair(args, name.removeprefix("bf16: "), work, replace(work, precision="fp32"))


def print_memory(args: argparse.Namespace, name: str, work: Work) -> None:
    print_header("Peak resident MB", "Cohort", "PyTorch", "of which its import", "Ratio")
    ours = {p: cohort(args, replace(work, precision=p))()["peak"] for p in ("fp32", "bf16")}
    without_import = []
    for allocator, env in (("default allocator", {}), ("memory kept", KEEP_MEMORY)):
        with pytorch(args, work, "eager", env) as turn:
            theirs = turn()
        sizes = (f"{size / 1e6:.0f}" for size in (ours["fp32"], theirs["peak"], theirs["idle"]))
        print_row(f"{name}, {allocator}", *sizes, f"{ours['fp32'] / theirs['peak']:.2f}")
        without_import.append(theirs["peak"] - theirs["idle"])
    least = min(without_import)
    print_header("Peak resident MB", "Cohort", "PyTorch fp32, less its import", "Ratio")
    for precision, peak in ours.items():
        print_row(
            f"{precision}: {name}", f"{peak / 1e6:.0f}", f"{least / 1e6:.0f}", f"{peak / least:.2f}"
        )


def memory(args: argparse.Namespace) -> None:
    for name, work in chosen(args, MEMORY).items():
        print_memory(args, name, work)


def main() -> None:
    tables: dict[str, Callable[[argparse.Namespace], None]] = {
        "pytorch": against_pytorch,
        "itself": against_itself,
        "memory": memory,
        "mobile": partial(training, table=MOBILE),
        "precision": partial(training, table=IN_EACH_PRECISION),
        "bf16": bf16_against_fp32,
        "inference": inference,
        "threads": threads,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables, action="append", help="default: all")
    parser.add_argument(
        "--only", action="append", help="only the rows whose names hold one of these"
    )
    parser.add_argument(
        "--eager-only", action="store_true", help="skip torch.compile, which is slow to start"
    )
    add_common_flags(parser, rounds=6)
    args = parser.parse_args()
    cpu = subprocess.check_output(["lscpu"], text=True).splitlines()
    facts = [" ".join(line.split()) for line in cpu if line.startswith(("Model", "CPU family"))]
    print(*facts, f"{cohort(args, Work(batch=2))()['isa']} kernels", sep="; ")
    for table in args.table or tables:
        tables[table](args)


if __name__ == "__main__":
    main()
