"""Usage: check_events.py RUN COMMAND...

Runs each shell command in turn. After each, TensorBoard's own readers must find the numbers of
RUN/metrics.jsonl in RUN, each step once: one reader that has watched all along, and a new one that
drops nothing. Prints the tags.
"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def expected_points(run):
    points, evaluated = defaultdict(list), set()
    for line in map(json.loads, Path(run, "metrics.jsonl").read_text().splitlines()):
        step, group = line["step"], "train"
        if line["event"] == "eval":
            group = f"val_{line['stats']}" if step in evaluated else "val"
            evaluated.add(step)
        for key in line.keys() - {"event", "step", "epoch", "stats", "count"}:
            points[f"{group}/{key}"].append((step, line[key]))
    return points


def check(reader, expected):
    reader.Reload()
    assert set(reader.Tags()["scalars"]) == expected.keys(), reader.Tags()
    for tag, points in expected.items():
        found = [(point.step, point.value) for point in reader.Scalars(tag)]
        np.testing.assert_allclose(found, points, rtol=1e-6, err_msg=tag)


def main():
    run, watcher, first_times = sys.argv[1], None, set()
    for command in sys.argv[2:]:
        subprocess.run(command, shell=True, check=True, stdout=subprocess.DEVNULL)
        watcher = watcher or EventAccumulator(run)
        fresh = EventAccumulator(run, purge_orphaned_data=False)
        check(watcher, expected_points(run))
        check(fresh, expected_points(run))
        first_times.add(fresh.Scalars("train/loss")[0].wall_time)
    assert len(first_times) == 1, "a later launch has changed the time of the first line"
    print(*sorted(expected_points(run)))


main()
