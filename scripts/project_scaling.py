#!/usr/bin/env python3
"""Projects a step's time on 8 to 256 ranks, and prints a Markdown table.

Compute time is measured here on one rank, by `cohort bench`; message counts and sizes come from
`cohort explain`; the network is a model. An all-reduce of n bytes among p ranks is taken to cost
the less of recursive doubling, log2(p)·(latency + n/bandwidth), and Rabenseifner's method,
2·log2(p)·latency + 2·(p − 1)/p·n/bandwidth. Nothing overlaps, and no rank is late.
"""

import argparse
import json
import math
import os
import subprocess
from pathlib import Path
from typing import Any

RANKS = (8, 16, 32, 64, 128, 256)
WORKS = {"ResNet-20, 32×32": ("resnet20", 32, 10), "ResNet-50, 224×224": ("resnet50", 224, 1000)}
PER_DEVICE = 2


def ask(args: argparse.Namespace, command: str, work: tuple[str, int, int], *more: str) -> Any:
    arch, size, classes = work
    keys = [f"model.arch={arch}", f"model.classes={classes}", f"batch.per_device={PER_DEVICE}"]
    keys += [
        "data.train=synthetic",
        f"data.synthetic.size={size}",
        "run.threads=1",
        "optim.lr=1e-3",
    ]
    line = [args.cohort, command, os.devnull, "--json", *keys, *more]
    return json.loads(subprocess.check_output(line))


def communication_seconds(args: argparse.Namespace, traffic: Any, ranks: int) -> float:
    latency, bandwidth, rounds = args.latency_us * 1e-6, args.gbits * 1e9 / 8, math.log2(ranks)
    total = 0.0
    for kind in ("gradients", "buffers", "norm_statistics"):
        calls = traffic[kind]["calls"]
        transfer = traffic[kind]["bytes"] / max(calls, 1) / bandwidth
        doubling = rounds * (latency + transfer)
        total += calls * min(doubling, 2 * rounds * latency + 2 * (1 - 1 / ranks) * transfer)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency-us", type=float, default=25, help="of one message")
    parser.add_argument("--gbits", type=float, default=10, help="each rank's own bandwidth")
    parser.add_argument("--cohort", default=str(Path(__file__).parent.parent / "build/cohort"))
    args = parser.parse_args()
    print(
        "| Images a second (efficiency) | Compute | Calls | MB |", *(f"{r} ranks |" for r in RANKS)
    )
    print("| --- |", *["--: |"] * (3 + len(RANKS)))
    for name, work in WORKS.items():
        compute = ask(args, "bench", work, "data.synthetic.examples=32")["median_step_seconds"]
        for norm in ("batch", "sync"):
            cells = []
            for ranks in RANKS:
                plan = ask(args, "explain", work, f"norm.type={norm}", f"--ranks={ranks}")
                step = compute + communication_seconds(args, plan["busiest_traffic"], ranks)
                cells.append(f"{ranks * PER_DEVICE / step:.0f} ({compute / step:.0%})")
            sent = f"{plan['allreduce_calls']} | {plan['allreduce_bytes'] / 1e6:.1f}"
            print(f"| {name}, `{norm}` | {1e3 * compute:.1f} ms | {sent} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
