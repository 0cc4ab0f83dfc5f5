#!/usr/bin/env python3
"""Simulates ResNet-50's steps on 1 to 256 ranks, and writes a CSV file and a figure.

Two lone ranks are timed here, and SimGrid replays their times on each cluster. The results are
worth as much as `slow-link.sh --predict` says on the same machine, so run that first.
"""

import argparse
import csv
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from contenders import CORES, HERE, Work, print_header, print_row
from simulation import JITTER, Cluster, record, replay

NORMS = {"batch": "BatchNorm", "sync": "SyncBN"}
RANKS_A_HOST = 16

FIGURE = """
set terminal svg size 640,360 font "sans,13" background "white" noenhanced
set encoding utf8
set datafile separator comma
set title "Simulated: ResNet-50, 2 images a rank, 16 ranks and {gbits:g} Gbit/s a host"
set xlabel "Ranks"
set ylabel "Speed of a rank, in % of a lone rank's"
set logscale x 2
set xrange [0.8:{ranks}*1.25]
set xtics 2 nomirror
set yrange [0:105]
set ytics 20 nomirror
set border 3
set grid ytics linetype 1 linecolor "#dddddd"
set key bottom left reverse Left
set arrow from 16, graph 0 to 16, graph 1 nohead dashtype 2 linecolor "#888888"
set label "one host" at 16, 30 right offset -1 textcolor "#555555"
set label "several hosts" at 16, 30 offset 1 textcolor "#555555"
of(norm) = strcol("norm") eq norm ? 100 * column("against_one_rank") : NaN
plot "{table}" using "ranks":(of("batch")) title "BatchNorm" \\
        with linespoints linewidth 2 pointtype 7 pointsize 0.7 linecolor "#0072b2", \\
    "" using "ranks":(of("sync")) title "SyncBN" \\
        with linespoints linewidth 2 pointtype 5 pointsize 0.7 linecolor "#d55e00"
"""


def simulate(args: argparse.Namespace) -> list[dict[str, Any]]:
    work = Work("resnet50", 224, batch=2)
    recording = record(args.build.resolve(), work, steps=15)
    print(f"A lone step takes {1e3 * sum(recording.parts):.0f} ms ± {recording.spread:.1%}.")
    counts = [2**power for power in range((args.hosts * RANKS_A_HOST).bit_length())]

    def step_seconds(case: tuple[str, int]) -> float:
        norm, ranks = case
        on_host = min(ranks, RANKS_A_HOST)
        cluster = Cluster(ranks // on_host, on_host, args.gbits, args.latency_us)
        # The slowest of many ranks varies little, and SimGrid 3.32 slows with each message.
        steps = 200 if ranks == 1 else 8 if ranks <= RANKS_A_HOST else 3
        return float(replay(recording, cluster, norm, steps, args.jitter)["step_seconds"])

    cases = [(norm, ranks) for norm in NORMS for ranks in counts]
    with ThreadPoolExecutor(min(len(CORES), 4)) as pool:
        seconds = dict(zip(cases, pool.map(step_seconds, cases), strict=True))
    return [
        {
            "norm": norm,
            "ranks": ranks,
            "simulated_step_ms": round(1e3 * own, 1),
            "images_per_second": round(work.batch * ranks / own, 1),
            "against_one_rank": round(seconds[norm, 1] / own, 3),
            "against_one_host": round(seconds[norm, RANKS_A_HOST] / own, 3),
        }
        for (norm, ranks), own in seconds.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    root = HERE.parents[1]
    parser.add_argument("--build", type=Path, default=root / "build")
    parser.add_argument("--out", type=Path, default=root / "docs/pictures", help="a folder")
    parser.add_argument("--hosts", type=int, default=16, choices=[1, 2, 4, 8, 16, 32, 64])
    parser.add_argument("--gbits", type=float, default=10, help="of each host")
    parser.add_argument("--latency-us", type=float, default=25, help="of a message")
    parser.add_argument("--jitter", type=float, default=JITTER, help="of a step, and of a layer")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    rows = simulate(args)

    with open(args.out / "scaling.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    script = FIGURE.format(table="scaling.csv", gbits=args.gbits, ranks=rows[-1]["ranks"])
    figure = subprocess.check_output(["gnuplot"], input=script.encode(), cwd=args.out)
    (args.out / "scaling.svg").write_bytes(figure)

    shown = [row for row in rows if row["ranks"] in (1, RANKS_A_HOST, 64, rows[-1]["ranks"])]
    counts = sorted({row["ranks"] for row in shown})
    print_header("Simulated step, ms (efficiency against one host)", *map(str, counts))
    for norm, name in NORMS.items():
        cells = [
            f"{row['simulated_step_ms']:.0f}"
            + (f" ({row['against_one_host']:.0%})" if row["ranks"] > RANKS_A_HOST else "")
            for row in shown
            if row["norm"] == norm
        ]
        print_row(name, *cells)


if __name__ == "__main__":
    main()
