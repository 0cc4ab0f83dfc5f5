#!/usr/bin/env python3
"""Times whole training steps beside PyTorch on the same cores, and prints Markdown tables.

The contenders take turns, round after round, so that a change in the machine's pace hits all alike.
A turn gives its median step time. A speed is the median over the rounds, and so is a ratio, which
is taken within each round.
Needs torch and torchvision (scripts/requirements.txt), two cores, and an otherwise idle machine.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CORES = sorted(os.sched_getaffinity(0))
# glibc keeps freed memory, on huge pages, so that PyTorch does not fault it in again each step.
KEEP_MEMORY = {
    "GLIBC_TUNABLES": "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=68719476736"
    ":glibc.malloc.hugetlb=1"
}

Turn = Callable[[], dict[str, Any]]


@dataclass(frozen=True)
class Work:
    arch: str = "resnet20"
    size: int = 32
    batch: int = 32  # on each device
    norm: str = "batch"
    threads: int = 1
    ranks: int = 1
    devices: int = 0  # 0: one a rank
    keys: tuple[str, ...] = ()

    @property
    def classes(self) -> int:
        return 10 if self.arch in ("resnet8", "resnet20") else 1000

    @property
    def images(self) -> int:
        return self.batch * (self.devices or self.ranks)

    def pinned(self, command: list[str]) -> list[str]:
        return ["taskset", "-c", ",".join(map(str, CORES[: self.threads * self.ranks])), *command]


AGAINST_PYTORCH = {
    "ResNet-20, batch 32": Work(),
    "ResNet-20, batch 32, GroupNorm": Work(norm="group"),
    "ResNet-20, batch 32, two threads": Work(threads=2),
    "ResNet-20, batch 2": Work(batch=2),
    "ResNet-20, 2 ranks × 2": Work(batch=2, ranks=2),
    "ResNet-8, 28×28, batch 16": Work("resnet8", 28, 16),
    "ResNet-18, 224×224, batch 16": Work("resnet18", 224, 16),
    "ResNet-50, 224×224, batch 8": Work("resnet50", 224, 8),
    "ResNeXt-50, 224×224, batch 8": Work("resnext50_32x4d", 224, 8),
}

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


def cohort(args: argparse.Namespace, work: Work, seconds: float | None = None) -> Turn:
    settings = {
        "model.arch": work.arch,
        "model.classes": work.classes,
        "norm.type": work.norm,
        "batch.per_device": work.batch,
        "batch.devices": work.devices or work.ranks,
        "data.train": "synthetic",
        "data.synthetic.size": work.size,
        "data.synthetic.examples": work.images * (1 if work.size > 64 else 8),
        "optim.lr": 1e-6 if work.norm == "frozen" else 0.01,  # untrained statistics are unstable
        "run.threads": work.threads,
    }
    command = [args.cohort, "bench", os.devnull, "--json", f"--seconds={seconds or args.seconds}"]
    command += [*(f"{key}={value}" for key, value in settings.items()), *work.keys]
    if work.ranks > 1:
        command = ["mpirun", "--allow-run-as-root", "-np", str(work.ranks), *command]

    def turn() -> dict[str, Any]:
        result = json.loads(subprocess.check_output(work.pinned(command)))
        return {
            "seconds": result["median_step_seconds"],
            "peak": result["peak_memory_bytes"],
            "gflop": result["gflops"] * result["step_seconds"],
            "isa": result["isa"],
        }

    return turn


@contextmanager
def pytorch(args: argparse.Namespace, work: Work, mode: str, env: dict[str, str]) -> Iterator[Turn]:
    with ExitStack() as stack:
        store = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "store"
        command = [sys.executable, str(HERE / "dev/benchmark_pytorch.py"), f"--mode={mode}"]
        for name in ("arch", "norm", "size", "classes", "batch", "threads", "ranks"):
            command.append(f"--{name}={getattr(work, name)}")
        ranks = [
            stack.enter_context(
                subprocess.Popen(
                    work.pinned([*command, f"--rank={rank}", f"--store={store}"]),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", **env},
                )
            )
            for rank in range(work.ranks)
        ]

        def result() -> dict[str, Any]:
            lines = [rank.stdout.readline() for rank in ranks if rank.stdout]
            return dict(json.loads(lines[0]))

        steps = max(1, round(args.seconds / result()["seconds"]))

        def turn() -> dict[str, Any]:
            for rank in ranks:
                print(steps, file=rank.stdin, flush=True)
            return result()

        yield turn


def take_turns(rounds: int, contenders: list[tuple[Work, Turn]]) -> list[list[float]]:
    """Each contender's images a second, in each round."""
    speeds = [[work.images / turn()["seconds"] for work, turn in contenders] for _ in range(rounds)]
    return [list(own) for own in zip(*speeds, strict=True)]


def speed_text(speeds: list[float]) -> str:
    speed = statistics.median(speeds)
    return f"{speed:.{0 if speed >= 100 else 1 if speed >= 10 else 2}f}"


def ratio_text(speeds: list[float], others: list[float]) -> str:
    ratios = sorted(speed / other for speed, other in zip(speeds, others, strict=True))
    return f"**{statistics.median(ratios):.2f}** ({ratios[0]:.2f}–{ratios[-1]:.2f})"


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row("---", *["--:"] * (len(cells) - 1))


def gflop_an_image(args: argparse.Namespace, work: Work) -> float:
    return float(cohort(args, replace(work, batch=2, ranks=1), 0.01)()["gflop"] / 2)


def fma_peak() -> float:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O2", "-march=native", "-ffp-contract=fast"]
        subprocess.check_call(["cc", *flags, str(HERE / "dev/fma_peak.c"), "-o", f"{folder}/peak"])
        return max(float(subprocess.check_output(f"{folder}/peak")) for _ in range(3))


def against_pytorch(args: argparse.Namespace) -> None:
    peak = fma_peak()
    print(f"FMA peak: {peak:.0f} GFLOP/s a core")
    print_header("Images a second", "Cohort", "eager", "compiled", "Ratio", "im2col", "Of peak")
    for name, work in AGAINST_PYTORCH.items():
        if args.only not in name:
            continue
        with (
            pytorch(args, work, "eager", KEEP_MEMORY) as eager,
            pytorch(args, work, "compiled", KEEP_MEMORY) as compiled,
        ):
            baseline = cohort(args, replace(work, keys=("run.isa=im2col",)))
            turns = (eager, cohort(args, work), compiled, baseline)
            in_eager, ours, in_compiled, im2col = take_turns(
                args.rounds, [(work, t) for t in turns]
            )
        ratio = ratio_text(ours, max(in_eager, in_compiled, key=statistics.median))
        gflops = statistics.median(ours) * gflop_an_image(args, work) / work.threads / work.ranks
        speeds = map(speed_text, (ours, in_eager, in_compiled))
        print_row(name, *speeds, ratio, speed_text(im2col), f"{gflops / peak:.0%}")


def against_itself(args: argparse.Namespace) -> None:
    print_header("ResNet-20, images a second", "First", "Second", "Ratio")
    for name, works in AGAINST_ITSELF.items():
        if args.only not in name:
            continue
        # These ratios lie near 1, so they need more and shorter turns.
        contenders = [(work, cohort(args, work, args.seconds / 4)) for work in works]
        first, second = take_turns(3 * args.rounds, contenders)
        print_row(name, speed_text(first), speed_text(second), ratio_text(first, second))


def memory(args: argparse.Namespace) -> None:
    print_header("Peak resident MB", "Cohort", "PyTorch", "of which its import", "Ratio")
    work = Work("resnet50", 224, 16)
    ours = cohort(args, work)()["peak"]
    for name, env in (("default allocator", {}), ("memory kept", KEEP_MEMORY)):
        with pytorch(args, work, "eager", env) as turn:
            theirs = turn()
        sizes = (f"{size / 1e6:.0f}" for size in (ours, theirs["peak"], theirs["idle"]))
        print_row(f"ResNet-50, 224×224, batch 16, {name}", *sizes, f"{ours / theirs['peak']:.2f}")


def main() -> None:
    tables = {"pytorch": against_pytorch, "itself": against_itself, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=tables, action="append", help="default: all")
    parser.add_argument("--only", default="", help="only the speed rows whose names hold this")
    parser.add_argument("--cohort", default=str(HERE.parent / "build/cohort"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1, help="of a turn")
    args = parser.parse_args()
    cpu = subprocess.check_output(["lscpu"], text=True).splitlines()
    facts = [" ".join(line.split()) for line in cpu if line.startswith(("Model", "CPU family"))]
    print(*facts, f"{cohort(args, Work(batch=2))()['isa']} kernels", sep="; ")
    for table in args.table or tables:
        tables[table](args)


if __name__ == "__main__":
    main()
