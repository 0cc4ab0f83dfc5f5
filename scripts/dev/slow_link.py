"""Times training steps over a limited link, and prints a Markdown table. slow-link.sh runs it.

The wire time is what the link needs to carry the gradients once each way. What a step takes longer
than with no link at all is exposed, and the rest of the wire time is hidden. Time that TCP takes
from the rank's own core counts as exposed, so on a fast link less than nothing may be hidden.

With --predict it sets Cohort's steps beside the simulation's, and fails if they are far apart.
"""

import argparse
import json
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from contenders import (
    CORES,
    KEEP_MEMORY,
    Hosts,
    Turn,
    Work,
    add_common_flags,
    backward_seconds,
    cohort,
    config_of,
    output_of,
    print_header,
    print_row,
    pytorch,
)
from simulation import Cluster, record, replay

TOLERANCE = 0.15


def limit(hosts: Hosts, gbits: float) -> None:
    """The burst is a millisecond's worth, so that an idle link saves up next to nothing."""
    shape = f"rate {gbits * 1e3:.0f}mbit burst {max(gbits * 125, 100):.0f}kb latency 20ms"
    for address in hosts.addresses:
        subprocess.check_call([hosts.agent, address, f"tc qdisc replace dev wire root tbf {shape}"])


def side_by_side(turns: list[Turn]) -> Turn:
    """Lone processes that keep both cores busy, as two ranks do. The slower one sets the pace."""

    def turn() -> dict[str, float]:
        with ThreadPoolExecutor() as pool:
            return max(pool.map(lambda own: own(), turns), key=lambda result: result["seconds"])

    return turn


def gradient_gbits(args: argparse.Namespace, work: Work) -> float:
    plan = output_of([args.cohort, "explain", *config_of(work), "--ranks=2", "--json"])
    return float(json.loads(plan)["traffic"]["gradients"]["bytes"] * 8e-9)


def cells(steps: list[float], unlinked: list[float], wire: float) -> tuple[str, str]:
    shares = sorted(1 - (step - own) / wire for step, own in zip(steps, unlinked, strict=True))
    spread = f"({shares[0]:.0%} to {shares[-1]:.0%})"
    return milliseconds(steps), f"{statistics.median(shares):.0%} {spread}"


def milliseconds(seconds: list[float]) -> str:
    return f"{1e3 * statistics.median(seconds):.0f}"


def measure(args: argparse.Namespace, work: Work, hosts: Hosts, stack: ExitStack) -> None:
    lone = [replace(work, cores=(core,)) for core in CORES[:2]]
    pair = replace(work, ranks=2, hosts=hosts)
    unlinked = [side_by_side([cohort(args, own) for own in lone])]
    linked = [cohort(args, pair)]
    names = ["Cohort"]
    if work.norm == "batch":  # SyncBatchNorm needs a GPU
        *alone, ddp = (
            stack.enter_context(pytorch(args, w, "eager", KEEP_MEMORY)) for w in (*lone, pair)
        )
        unlinked.append(side_by_side(alone))
        linked.append(ddp)
        names.append("DDP")
    gbits = gradient_gbits(args, pair)
    print_header(
        "Milliseconds", "Wire time", *(c for n in names for c in (f"{n}'s step", "hidden"))
    )
    matched = gbits / backward_seconds(unlinked[0]()["phases"])
    links = {f"{rate:g} Gbit/s": rate for rate in args.gbits}
    links[f"{matched:.2f} Gbit/s: as long as backward"] = matched

    base: list[list[float]] = [[] for _ in names]
    times: dict[str, list[list[float]]] = {link: [[] for _ in names] for link in links}
    for _ in range(args.rounds):
        for i in range(len(names)):
            base[i].append(unlinked[i]()["seconds"])
            for link, rate in links.items():
                limit(hosts, rate)
                times[link][i].append(linked[i]()["seconds"])
    print_row("No link", "", *(cell for own in base for cell in (milliseconds(own), "")))
    for link, rate in links.items():
        wire = gbits / rate
        pairs = zip(times[link], base, strict=True)
        print_row(link, milliseconds([wire]), *(c for s, own in pairs for c in cells(s, own, wire)))


def predict(args: argparse.Namespace, work: Work, hosts: Hosts) -> None:
    """Each round records lone ranks afresh, as a machine's speed drifts."""
    clusters = {"One host": Cluster(1, 2)}
    clusters |= {f"{rate:g} Gbit/s": Cluster(2, 1, rate) for rate in args.gbits}
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in clusters}
    lone = []
    for _ in range(args.rounds):
        recording = record(Path(args.cohort).resolve().parent, work, steps=5)
        lone.append(sum(recording.parts))
        for name, cluster in clusters.items():
            limit(hosts, cluster.gbits)
            pair = replace(work, ranks=2, hosts=hosts if cluster.hosts > 1 else None)
            measured = cohort(args, pair, 5 * lone[-1])()["seconds"]
            predicted = replay(recording, cluster, work.norm, steps=9)["median_step_seconds"]
            results[name].append((measured, predicted))
    print_header("Milliseconds", "Measured", "Predicted", "Ratio")
    print_row("Recorded, alone", milliseconds(lone), "", "")
    worst = 0.0
    for name, pairs in results.items():
        ratios = sorted(predicted / measured for measured, predicted in pairs)
        ratio = statistics.median(ratios)
        steps = (milliseconds(list(own)) for own in zip(*pairs, strict=True))
        print_row(name, *steps, f"{ratio:.2f} ({ratios[0]:.2f}–{ratios[-1]:.2f})")
        worst = max(worst, abs(ratio - 1))
    if worst > TOLERANCE:
        sys.exit(f"The simulation is off by {worst:.0%}, more than the {TOLERANCE:.0%} allowed.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent")
    parser.add_argument("addresses", nargs=2)
    parser.add_argument("--arch", default="resnet18")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--batch", type=int, default=8, help="on each rank")
    parser.add_argument("--norm", choices=("batch", "sync"), default="batch")
    parser.add_argument("--gbits", type=float, nargs="*", default=[1, 10], help="further speeds")
    parser.add_argument("--predict", action="store_true", help="check the simulation; no PyTorch")
    add_common_flags(parser, rounds=3)
    args = parser.parse_args()
    work = Work(args.arch, args.size, args.batch, args.norm)
    hosts = Hosts(args.agent, tuple(args.addresses))
    if args.predict:
        predict(args, work, hosts)
        return
    with ExitStack() as stack:
        measure(args, work, hosts, stack)


if __name__ == "__main__":
    main()
