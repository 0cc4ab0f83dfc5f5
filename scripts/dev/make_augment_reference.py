#!/usr/bin/env python3
"""Records what torchvision's TrivialAugmentWide makes of a few 8-bit images.

Writes tests/reference/trivial_augment.json, for tests/data/test_augment.c. For each image and
operation it holds one CRC-32 of the results at every strength and sign. Needs torchvision.
"""

import json
import zlib
from pathlib import Path

import numpy as np
from PIL import Image
from torchvision.transforms import InterpolationMode, TrivialAugmentWide
from torchvision.transforms.autoaugment import _apply_op

PATH = Path(__file__).resolve().parents[2] / "tests/reference/trivial_augment.json"
BINS = 31
# Height, width, channels, and the lowest value and the number of values.
IMAGES = [
    (37, 53, 3, 0, 256),
    (40, 40, 3, 30, 150),
    (48, 35, 1, 90, 61),
    (2, 5, 3, 0, 256),
    (9, 8, 1, 77, 1),
]


def make_image(height: int, width: int, channels: int, low: int, values: int) -> Image.Image:
    i = np.arange(height * width * channels)
    samples = low + (37 * i * i + 11 * i) % 1009 % values
    return Image.fromarray(samples.astype("u1").reshape(height, width, channels).squeeze())


def checksums(image: Image.Image) -> dict[str, int]:
    sums = {}
    for name, (strengths, signed) in TrivialAugmentWide()._augmentation_space(BINS).items():
        sums[name] = 0
        for strength in strengths.expand(BINS).tolist():
            for sign in (1, -1 if signed else 1):
                result = _apply_op(image, name, sign * strength, InterpolationMode.NEAREST, None)
                sums[name] = zlib.crc32(result.tobytes(), sums[name])
    return sums


def main() -> None:
    cases = [{"image": image, "checksums": checksums(make_image(*image))} for image in IMAGES]
    PATH.write_text("[\n" + ",\n".join(map(json.dumps, cases)) + "\n]\n")


if __name__ == "__main__":
    main()
