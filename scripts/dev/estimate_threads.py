#!/usr/bin/env python3
"""Estimates how a training step speeds up with more threads than this machine has cores.

A step takes its serial time plus each parallel region's slowest thread, all by CPU time. That
leaves out memory bandwidth, traffic between cores and the time to wake threads. It needs a build
by GCC that still has its symbols.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from contenders import HERE, Work, config_of

UPDATES = ("momentum_step", "adamw")  # a step ends with these regions


@dataclass(frozen=True)
class Region:
    name: str
    serial: float  # seconds since the region before
    threads: list[float]


def function_names(program: str) -> dict[int, str]:
    symbols = map(str.split, subprocess.check_output(["nm", program], text=True).splitlines())
    return {int(s[0], 16): s[2].split(".")[0] for s in symbols if "._omp_fn." in s[-1]}


def record_steps(program: str, timer: str, work: Work, count: int) -> list[list[Region]]:
    names = function_names(program)
    command = [program, "bench", *config_of(work), "--seconds", "86400"]
    environment = os.environ | {"LD_PRELOAD": timer, "OMP_WAIT_POLICY": "passive"}
    steps: list[list[Region]] = [[]]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as bench:
        assert bench.stdout and bench.stderr
        for address, serial, *threads in map(str.split, bench.stdout):
            name = names.get(int(address, 16), "a library")
            if steps[-1] and steps[-1][-1].name in UPDATES and name not in UPDATES:
                if len(steps) == count:
                    bench.kill()
                    return steps
                steps.append([])
            steps[-1].append(Region(name, float(serial), list(map(float, threads))))
        sys.exit(bench.stderr.read() or "cohort bench ended too soon")


def least_disturbed(steps: list[list[Region]]) -> list[Region]:
    """Each thread's best time. Steps line up at their ends, as the first also has the start-up."""
    return [
        Region(
            same[0].name,
            min(region.serial for region in same),
            list(map(min, zip(*(region.threads for region in same), strict=False))),
        )
        for same in zip(*map(reversed, steps), strict=False)
    ]


def seconds_by_name(step: list[Region]) -> dict[str, float]:
    seconds: dict[str, float] = defaultdict(float)
    for region in step:
        seconds[f"serial, before {region.name}"] += region.serial
        seconds[region.name] += max(region.threads)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keys", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--cohort", default=str(HERE.parents[1] / "build/cohort"))
    parser.add_argument("--arch", default="resnet50")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--threads", type=int, nargs="+", default=[8, 16, 64])
    parser.add_argument("--steps", type=int, default=3, choices=range(2, 10))
    parser.add_argument("--regions", type=int, default=6, help="how many to list")
    flags = parser.parse_args()
    counts, keys = [1, *flags.threads], ("train.steps=100", *flags.keys)
    works = [Work(flags.arch, flags.size, flags.batch, threads=n, keys=keys) for n in counts]
    # All run at once, so that a machine whose speed drifts treats them alike.
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(works)) as pool:
        timer = str(Path(folder) / "time_regions.so")
        source = str(HERE / "time_regions.c")
        options = ["-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", "-fopenmp"]
        subprocess.check_call(["gcc", *options, source, "-o", timer])
        runs = pool.map(lambda work: record_steps(flags.cohort, timer, work, flags.steps), works)
        alone, *others = (seconds_by_name(least_disturbed(steps)) for steps in runs)
    print(f"1 thread: {1e3 * sum(alone.values()):.0f} ms")
    for threads, seconds in zip(flags.threads, others, strict=True):
        total = sum(seconds.values())
        print(f"{threads} threads: {1e3 * total:.0f} ms, {sum(alone.values()) / total:.1f}×")
        lost = {name: seconds[name] - alone[name] / threads for name in seconds}
        for name in sorted(lost, key=lost.__getitem__, reverse=True)[: flags.regions]:
            print(f"  {name:42} {1e3 * seconds[name]:7.1f} ms, {1e3 * lost[name]:7.1f} lost")


if __name__ == "__main__":
    main()
