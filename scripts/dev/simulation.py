#!/usr/bin/env python3
"""Runs Cohort on hosts that SimGrid simulates. tests/simulation has the program's side of it.

As a command, it is an mpirun for simulated hosts, with real arithmetic:

    simulation.py HOSTS RANKS_A_HOST build/cohort-simulated.so train CONFIG
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from contenders import CORES, Work, config_of, output_of

TCP_PAYLOAD = 1448 / 1514  # of an Ethernet frame
WARM_UP_STEPS = 2  # as in `cohort bench`
JITTER = 0.03

# The latency of each host's link is half that of a message. A host's ranks do not slow each other
# down, and their own cores are charged for copying, so their link only adds a latency.
PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
<cluster id="hosts" prefix="host" suffix="" radical="0-{last}" speed="1Gf" core="{cores}"
         bw="{bits}bps" lat="{microseconds}us" sharing_policy="SPLITDUPLEX"
         loopback_bw="1TBps" loopback_lat="1us"/>
</platform>
"""
SETTINGS = {
    "network/model": "CM02",  # fair shares of the bandwidth, with no factors fitted to other sites
    "network/crosstraffic": "no",
    "smpi/coll-selector": "ompi",
    "smpi/simulate-computation": "no",
    "smpi/host-speed": "1Gf",
    "smpi/test": "0",
    "smpi/iprobe": "0",
    "smpi/wtime": "0",
    "contexts/stack-size": "8192",
}


@dataclass(frozen=True)
class Cluster:
    hosts: int
    ranks_a_host: int
    gbits: float = 10  # for each host, each way
    latency_us: float = 25

    @property
    def ranks(self) -> int:
        return self.hosts * self.ranks_a_host

    def launcher(self, folder: str) -> list[str]:
        platform, hosts = Path(folder, "platform.xml"), Path(folder, "hosts")
        platform.write_text(
            PLATFORM.format(
                last=self.hosts - 1,
                cores=self.ranks_a_host,
                bits=self.gbits * 1e9 * TCP_PAYLOAD,
                microseconds=self.latency_us / 2,
            )
        )
        hosts.write_text("".join(f"host{r // self.ranks_a_host}\n" for r in range(self.ranks)))
        command = ["smpirun", "-quiet", "-np", str(self.ranks), "--log=root.thres:warning"]
        command += ["-platform", str(platform), "-hostfile", str(hosts)]
        return command + [f"--cfg={key}:{value}" for key, value in SETTINGS.items()]


@dataclass(frozen=True)
class Recording:
    """What a rank's work takes on this machine."""

    build: Path
    work: Work
    costs: str  # as measure-costs prints them
    parts: list[float]  # the seconds of a median step
    spread: float  # the steps' relative standard deviation


def bench(build: Path, work: Work, steps: int) -> list[str]:
    program = [str(build / "cohort-simulated.so"), "bench", "--json", "--seconds=86400"]
    return [*program, *config_of(work), f"train.steps={steps}"]


def record(build: Path, work: Work, steps: int) -> Recording:
    """Times two lone ranks side by side, as ranks have neighbours, and takes the slower."""

    def on_core(core: int) -> list[list[float]]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "steps")
            command = ["env", f"COHORT_RECORD={path}", *Cluster(1, 1).launcher(folder)]
            output_of(replace(work, cores=(core,)).pinned(command + bench(build, work, steps)))
            lines = path.read_text().splitlines()[WARM_UP_STEPS:]
        return [[float(word) for word in line.split()] for line in lines]

    with ThreadPoolExecutor() as pool:
        rows = max(pool.map(on_core, CORES[:2]), key=lambda own: statistics.median(map(sum, own)))
    totals = [sum(row) for row in rows]
    parts = [statistics.median(column) for column in zip(*rows, strict=True)]
    scale = statistics.median(totals) / sum(parts)
    costs = output_of([str(build / "measure-costs")])
    spread = statistics.stdev(totals) / statistics.mean(totals)
    return Recording(build, work, costs, [scale * part for part in parts], spread)


def replay(
    recording: Recording, cluster: Cluster, norm: str, steps: int, jitter: float = JITTER
) -> dict[str, Any]:
    """What `cohort bench --json` says there. No layer computes, so small images will do."""
    work = replace(recording.work, ranks=cluster.ranks, norm=norm)
    keys = (
        "data.train=synthetic",
        "data.synthetic.size=8",
        f"data.synthetic.examples={work.images}",
    )
    work = replace(work, keys=keys)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "replay")
        path.write_text(" ".join(map(str, [recording.costs, jitter, *recording.parts])))
        command = ["env", f"COHORT_REPLAY={path}", *cluster.launcher(folder)]
        return dict(json.loads(output_of(command + bench(recording.build, work, steps))))


def main() -> None:
    if len(sys.argv) < 4 or not (sys.argv[1] + sys.argv[2]).isdigit():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        launcher = Cluster(int(sys.argv[1]), int(sys.argv[2])).launcher(folder)
        sys.exit(subprocess.call([*launcher, os.path.abspath(sys.argv[3]), *sys.argv[4:]]))


if __name__ == "__main__":
    main()
