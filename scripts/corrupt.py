#!/usr/bin/env python3
"""Copies a packed 8-bit data set with less contrast and some noise, as if seen through haze."""

import argparse
import shutil

import h5py
import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("out")
    parser.add_argument("--contrast", type=float, default=0.4, help="the share that is kept")
    parser.add_argument("--noise", type=float, default=8, help="standard deviation, of 255")
    args = parser.parse_args()
    with h5py.File(args.source) as source:
        if source["images"].dtype != np.uint8:
            parser.error(f"{args.source} does not hold 8-bit images")
        images = source["images"][()].astype(np.float32)
    mean = images.mean(axis=(1, 2), keepdims=True)
    noise = np.random.default_rng(0).standard_normal(images.shape, dtype=np.float32)
    images = mean + args.contrast * (images - mean) + args.noise * noise
    shutil.copyfile(args.source, args.out)
    with h5py.File(args.out, "r+") as out:
        out["images"][...] = images.round().clip(0, 255).astype(np.uint8)


if __name__ == "__main__":
    main()
