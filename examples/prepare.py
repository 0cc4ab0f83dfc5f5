"""Turns an 8-bit image file into a model's input, as `cohort predict` does.

It needs Pillow 13 or later, since earlier ones resize the two axes in another order.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageMode, ImageOps


def prepare(path: str | Path, metadata: dict[str, str]) -> np.ndarray:
    """A batch of one image, 1×C×H×W. `metadata` is the export's."""
    image = read(path, metadata)
    for step in json.loads(metadata["cohort.steps"]):
        image = crop(resize(image, step), step)
    mean, std = json.loads(metadata["cohort.mean"]), json.loads(metadata["cohort.std"])
    pixels = (np.atleast_3d(np.asarray(image)) / 255 - mean) / std
    return pixels.transpose(2, 0, 1)[None].astype(np.float32)


def read(path: str | Path, metadata: dict[str, str]) -> Image.Image:
    channels = json.loads(metadata["cohort.shape"])[2]
    if channels not in (1, 3):
        raise ValueError(f"the model takes {channels} channels; extend prepare.py to read them")
    with Image.open(path) as file:
        if np.dtype(ImageMode.getmode(file.mode).typestr).itemsize > 1:
            raise ValueError(f"{path} has more than 8 bits; extend prepare.py to read it")
        turns = json.loads(metadata["cohort.exif_orientation"])
        rgba = (ImageOps.exif_transpose(file) if turns else file).convert("RGBA")
    if metadata["cohort.background"] != "none":
        rgba = Image.alpha_composite(
            Image.new("RGBA", rgba.size, metadata["cohort.background"]), rgba
        )
    image = rgba.convert("RGB")
    if channels == 1 and np.ptp(np.asarray(image), axis=2).any():
        raise ValueError(f"{path} is in colour, but the model takes grey; convert the image")
    return image.convert("L") if channels == 1 else image


def resize(image: Image.Image, step: dict[str, Any]) -> Image.Image:
    size = step["resize"]
    if size is None:
        return image
    if isinstance(size, int):  # the short side
        size = [size * side // min(image.size) for side in (image.height, image.width)]
    return image.resize((size[1], size[0]), Image.Resampling[step["interpolation"].upper()])


def crop(image: Image.Image, step: dict[str, Any]) -> Image.Image:
    """The centre, padded with black if the image is too small."""
    size = step["size"]
    if size is None:
        return image
    height, width = (size, size) if isinstance(size, int) else size
    top, left = (
        round(margin / 2) if margin > 0 and step["crop_rounding"] == "even" else int(margin / 2)
        for margin in (image.height - height, image.width - width)
    )
    return image.crop((left, top, left + width, top + height))
