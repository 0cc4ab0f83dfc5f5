#!/usr/bin/env python3
"""Projects a step's time on 8 to 256 ranks, and prints a Markdown table.

Compute time is measured here on one rank, by `cohort bench`; message counts and sizes come from
`cohort explain`; the network is a model. An all-reduce of n bytes among p ranks is taken to cost
the less of recursive doubling, log2(p)·(latency + n/bandwidth), and Rabenseifner's method,
2·log2(p)·latency + 2·(p − 1)/p·n/bandwidth. The gradients' sum runs beside backward, so a step
waits only for what outlasts backward, and for the processor time that sending takes. No rank is
late.
"""

import argparse
import json
import math
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent / "dev"))

from contenders import backward_seconds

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


def network_seconds(args: argparse.Namespace, sums: Any, ranks: int) -> float:
    latency, bandwidth, rounds = args.latency_us * 1e-6, args.gbits * 1e9 / 8, math.log2(ranks)
    transfer = sums["bytes"] / max(sums["calls"], 1) / bandwidth
    doubling = rounds * (latency + transfer)
    rabenseifner = 2 * rounds * latency + 2 * (1 - 1 / ranks) * transfer
    return float(sums["calls"] * min(doubling, rabenseifner))


def exposed_seconds(args: argparse.Namespace, traffic: Any, ranks: int, backward: float) -> float:
    gradients = traffic["gradients"]
    sending = args.ms_per_mb * 1e-9 * 2 * (1 - 1 / ranks) * gradients["bytes"]
    outlasting = max(0, network_seconds(args, gradients, ranks) - backward)
    blocking = sum(network_seconds(args, traffic[k], ranks) for k in ("buffers", "norm_statistics"))
    return float(sending + outlasting + blocking)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency-us", type=float, default=25, help="of one message")
    parser.add_argument("--gbits", type=float, default=10, help="each rank's own bandwidth")
    parser.add_argument(
        "--ms-per-mb",
        type=float,
        default=1,
        help="processor time to send and sum gradients; the default fits dev/slow-link.sh over TCP",
    )
    parser.add_argument("--cohort", default=str(Path(__file__).parent.parent / "build/cohort"))
    args = parser.parse_args()
    print(
        "| Images a second (efficiency) | Compute | Calls | MB |", *(f"{r} ranks |" for r in RANKS)
    )
    print("| --- |", *["--: |"] * (3 + len(RANKS)))
    for name, work in WORKS.items():
        timed = ask(args, "bench", work, "data.synthetic.examples=32")
        compute, backward = timed["median_step_seconds"], backward_seconds(timed["phase_seconds"])
        for norm in ("batch", "sync"):
            cells = []
            for ranks in RANKS:
                plan = ask(args, "explain", work, f"norm.type={norm}", f"--ranks={ranks}")
                step = compute + exposed_seconds(args, plan["busiest_traffic"], ranks, backward)
                cells.append(f"{ranks * PER_DEVICE / step:.0f} ({compute / step:.0%})")
            sent = f"{plan['allreduce_calls']} | {plan['allreduce_bytes'] / 1e6:.1f}"
            print(f"| {name}, `{norm}` | {1e3 * compute:.1f} ms | {sent} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
