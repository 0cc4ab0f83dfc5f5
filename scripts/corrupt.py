#!/usr/bin/env python3
"""Copies a packed 8-bit data set with less contrast and some noise, as if seen through haze.

With --shift it also moves each image, as the `crop` augmentation does.
"""

import argparse
import shutil

import h5py
import numpy as np
from numpy.typing import NDArray


def shift(images: NDArray[np.float32], pixels: int, random: np.random.Generator) -> None:
    _, height, width, _ = images.shape
    for image in images:
        top, left = random.integers(2 * pixels + 1, size=2)
        padded = np.pad(image, [(pixels, pixels), (pixels, pixels), (0, 0)])
        image[...] = padded[top : top + height, left : left + width]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("out")
    parser.add_argument("--contrast", type=float, default=0.4, help="the share that is kept")
    parser.add_argument("--noise", type=float, default=8, help="standard deviation, of 255")
    parser.add_argument("--shift", type=int, default=0, help="the most pixels; black fills the gap")
    args = parser.parse_args()
    if args.shift < 0:
        parser.error("--shift takes a whole number from 0")
    with h5py.File(args.source) as source:
        if source["images"].dtype != np.uint8:
            parser.error(f"{args.source} does not hold 8-bit images")
        images = source["images"][()].astype(np.float32)
    mean = images.mean(axis=(1, 2), keepdims=True)
    random = np.random.default_rng(0)
    noise = random.standard_normal(images.shape, dtype=np.float32)
    images = mean + args.contrast * (images - mean) + args.noise * noise
    if args.shift:
        shift(images, args.shift, random)
    shutil.copyfile(args.source, args.out)
    with h5py.File(args.out, "r+") as out:
        out["images"][...] = images.round().clip(0, 255).astype(np.uint8)


if __name__ == "__main__":
    main()
