"""Writes sets whose labels cannot be learnt, and whose images come in copies or groups.

Usage: make_leaks.py KIND FOLDER. The files of one scene are CLASS/SCENE_N.EXT.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.float64]
RANDOM = np.random.default_rng(0)


def picture(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def noise(side: int) -> Pixels:
    return RANDOM.uniform(0, 255, (side, side, 3))


def blobs(cells: int, side: int) -> Pixels:
    return np.asarray(picture(noise(cells)).resize((side, side), Image.Resampling.BICUBIC), float)


def textured_disc() -> Pixels:
    """Every one has the same outline and colour."""
    y, x = np.mgrid[:32, :32]
    return (np.hypot(y - 16, x - 16) < 13)[..., None] * (150 + blobs(12, 32) / 3)


def views(kind: str) -> Iterator[tuple[Pixels | Image.Image, int]]:
    """One scene's images, each with its JPEG quality, or 0 for PNG."""
    if kind == "single":
        yield noise(16), 0
    elif kind == "copies":
        yield from [(noise(16), 0)] * 2
    elif kind in ("jpeg", "smooth", "outline"):
        scene = {"jpeg": noise(32), "smooth": blobs(4, 32), "outline": textured_disc()}[kind]
        yield from [(scene, 95), (scene, 80)]
    elif kind == "resized":
        scene = blobs(10, 64)
        yield from [(scene, 0), (picture(scene).resize((40, 40)), 90)]
    elif kind == "frames":
        scene = blobs(8, 68)
        for n in range(5):
            yield scene[2:66, n : n + 64] + RANDOM.normal(3 * n, 6, (64, 64, 3)), 0
    elif kind == "moving":
        scene = noise(34)
        yield from [(scene[n : n + 32, n : n + 32], 0) for n in range(3)]


def main(kind: str, folder: str) -> None:
    for scene in range(80):
        parent = Path(folder, "abcd"[scene % 4])
        parent.mkdir(parents=True, exist_ok=True)
        for n, (view, quality) in enumerate(views(kind)):
            image = view if isinstance(view, Image.Image) else picture(view)
            image.save(parent / f"{scene}_{n}.{'jpg' if quality else 'png'}", quality=quality)


if __name__ == "__main__":
    main(*sys.argv[1:])
