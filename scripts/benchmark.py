#!/usr/bin/env python3
"""Times whole training steps beside PyTorch on the same cores, and prints Markdown tables.

The contenders take turns, round after round, so that a change in the machine's pace hits all alike.
Each turn gives its median step time, and each contender the median of its turns.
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
        return 1000 if self.arch in ("resnet18", "resnet34", "resnet50") else 10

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
    "ten times the examples": (Work(keys=("data.synthetic.examples=10240",)), Work()),
    "the whole recipe against plain SGD": (Work(keys=RECIPE), Work()),
    **{
        f"norm.type={norm} against batch": (Work(norm=norm), Work())
        for norm in ("layer", "instance", "rms", "renorm", "frozen", "none")
    },
}


def cohort(args: argparse.Namespace, work: Work) -> Turn:
    settings = {
        "model.arch": work.arch,
        "model.classes": work.classes,
        "norm.type": work.norm,
        "batch.per_device": work.batch,
        "batch.devices": work.devices or work.ranks,
        "data.train": "synthetic",
        "data.synthetic.size": work.size,
        "data.synthetic.examples": work.images * (2 if work.size > 64 else 32),
        "optim.lr": 1e-6 if work.norm == "frozen" else 0.01,  # untrained statistics are unstable
        "run.threads": work.threads,
    }
    command = [args.cohort, "bench", os.devnull, "--json", "--seconds", str(args.seconds)]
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
        command = [sys.executable, str(HERE / "benchmark_pytorch.py"), f"--mode={mode}"]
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


def take_turns(args: argparse.Namespace, turns: list[Turn]) -> list[dict[str, Any]]:
    rounds = [[turn() for turn in turns] for _ in range(args.rounds)]
    return [
        {**results[-1], "seconds": statistics.median(result["seconds"] for result in results)}
        for results in zip(*rounds, strict=True)
    ]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row("---", *["--:"] * (len(cells) - 1))


def fma_peak() -> float:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O2", "-march=native", "-ffp-contract=fast"]
        subprocess.check_call(["cc", *flags, str(HERE / "fma_peak.c"), "-o", f"{folder}/peak"])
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
            results = take_turns(args, [cohort(args, work), eager, compiled, baseline])
        speeds = [work.images / result["seconds"] for result in results]
        ours, *theirs, im2col = (f"{speed:.{1 if speed > 10 else 2}f}" for speed in speeds)
        ratio = speeds[0] / max(speeds[1:3])
        gflops = results[0]["gflop"] / results[0]["seconds"] / work.threads / work.ranks
        print_row(name, ours, *theirs, f"{ratio:.2f}×", im2col, f"{gflops / peak:.0%}")


def against_itself(args: argparse.Namespace) -> None:
    print_header("ResNet-20, images a second", "First", "Second", "Ratio")
    for name, works in AGAINST_ITSELF.items():
        if args.only not in name:
            continue
        results = take_turns(args, [cohort(args, work) for work in works])
        first, second = (w.images / r["seconds"] for w, r in zip(works, results, strict=True))
        print_row(name, f"{first:.0f}", f"{second:.0f}", f"{first / second:.2f}×")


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
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="of a turn")
    args = parser.parse_args()
    cpu = subprocess.check_output(["lscpu"], text=True).splitlines()
    facts = [" ".join(line.split()) for line in cpu if line.startswith(("Model", "CPU family"))]
    print(*facts, f"{cohort(args, Work(batch=2))()['isa']} kernels", sep="; ")
    for table in args.table or tables:
        tables[table](args)


if __name__ == "__main__":
    main()
