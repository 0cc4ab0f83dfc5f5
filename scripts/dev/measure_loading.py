#!/usr/bin/env python3
"""Times training on photo-sized JPEG files that do not fit the cache, and prints a Markdown table.

Needs numpy, Pillow and two idle cores. The files stay in the system's page cache, so this measures
decoding and scaling, not the disk.
"""

import argparse
import statistics
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from contenders import CORES, Work, add_common_flags, cohort, print_header, print_row
from PIL import Image


def write_photos(folder: Path, count: int, width: int) -> None:
    """Blotches with grain, which take about as many bytes a pixel as a camera's photos."""
    random, size = np.random.default_rng(0), (width, width * 3 // 4)
    grain = random.integers(0, 24, (size[1], size[0], 1), np.uint8)
    for i in range(count):
        blotches = Image.fromarray(random.integers(0, 232, (60, 80, 3), np.uint8))
        pixels = np.asarray(blotches.resize(size, Image.Resampling.BILINEAR)) + grain
        (folder / str(i % 2)).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{i % 2}/{i}.jpg", quality=85)


def measure(args: argparse.Namespace, folder: Path) -> None:
    keys = (f"data.train={folder}", "data.resize=256", "data.size=224", "data.augment=resized_crop")
    cached = Work(args.arch, batch=args.batch, keys=keys)
    on_demand = replace(cached, keys=(*keys, "run.cache_mb=1"))
    works = {
        "Cached, one core": cached,
        "On demand, one core": on_demand,
        "On demand, a second core to spare": replace(on_demand, cores=tuple(CORES[:2])),
    }
    print_header("Milliseconds", "Step", "of which data", "Against cached")
    rounds = [[cohort(args, work)() for work in works.values()] for _ in range(args.rounds)]
    for i, name in enumerate(works):
        step = statistics.median(turns[i]["seconds"] for turns in rounds)
        data = statistics.median(turns[i]["phases"]["data"] for turns in rounds)
        ratios = sorted(turns[i]["seconds"] / turns[0]["seconds"] for turns in rounds)
        ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f}–{ratios[-1]:.2f})"
        print_row(name, f"{1e3 * step:.0f}", f"{1e3 * data:.0f}", ratio)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", default="resnet50")
    parser.add_argument("--batch", type=int, default=2)
    parser.add_argument("--width", type=int, default=4000, help="of a photo, whose shape is 4:3")
    parser.add_argument("--photos", type=int, default=12)
    add_common_flags(parser, rounds=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_photos(folder, args.photos, args.width)
        megabytes = statistics.mean(path.stat().st_size / 1e6 for path in folder.glob("*/*"))
        print(f"{args.photos} photos of {megabytes:.1f} MB")
        measure(args, folder)


if __name__ == "__main__":
    main()
