#!/usr/bin/env python3
"""Copies a set of images and masks as if half of the masks had been labelled only in one square."""

import argparse
import shutil
from pathlib import Path

import numpy as np
from PIL import Image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder with images/ and masks/ of numbers")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--ignore-label", type=int, default=255)
    parser.add_argument("--share", type=float, default=0.02, help="of such a mask's pixels to keep")
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists; name a new folder")
    shutil.copytree(args.source, args.out)
    random = np.random.default_rng(0)
    for path in sorted((args.out / "masks").glob("*.png"))[::2]:
        mask = np.asarray(Image.open(path))
        side = min(round((args.share * mask.size) ** 0.5), *mask.shape)
        top, left = (random.integers(length - side + 1) for length in mask.shape)
        square = np.s_[top : top + side, left : left + side]
        thinned = np.full_like(mask, args.ignore_label)
        thinned[square] = mask[square]
        Image.fromarray(thinned).save(path)


if __name__ == "__main__":
    main()
