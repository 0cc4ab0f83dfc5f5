"""Times training steps over a limited link, and prints a Markdown table. slow-link.sh runs it.

The wire time is what the link needs to carry the gradients once each way. What a step takes longer
than with no link at all is exposed, and the rest of the wire time is hidden. Time that TCP takes
from the rank's own core counts as exposed, so on a fast link less than nothing may be hidden.
"""

import argparse
import json
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent")
    parser.add_argument("addresses", nargs=2)
    parser.add_argument("--arch", default="resnet18")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--batch", type=int, default=8, help="on each rank")
    parser.add_argument("--norm", choices=("batch", "sync"), default="batch")
    parser.add_argument("--gbits", type=float, nargs="*", default=[1, 10], help="further speeds")
    add_common_flags(parser, rounds=3)
    args = parser.parse_args()
    with ExitStack() as stack:
        work = Work(args.arch, args.size, args.batch, args.norm)
        measure(args, work, Hosts(args.agent, tuple(args.addresses)), stack)


if __name__ == "__main__":
    main()
