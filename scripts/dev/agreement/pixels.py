"""Compare decoding with Pillow, and resizing and cropping with torchvision.

Each case is an image file that `cohort pack` reads; every sample must be the reference's.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from PIL import Image, ImageOps
from torchvision.transforms import InterpolationMode
from torchvision.transforms import functional as transforms

ORIENTATION_TAG = 0x0112


@dataclass
class Case:
    image: Image.Image
    ending: str
    saved_with: dict[str, Any] = field(default_factory=dict)
    keys: dict[str, Any] = field(default_factory=dict)  # of the data section


def noise(mode: str, width: int = 53, height: int = 37) -> Image.Image:
    random = np.random.default_rng(width * height)
    if mode == "I;16":
        return Image.fromarray(random.integers(0, 65536, (height, width), dtype=np.uint16))
    if mode == "F":
        return Image.fromarray(random.normal(size=(height, width)).astype(np.float32))
    samples = random.integers(0, 256, (height, width, 4), dtype=np.uint8)
    if mode in ("RGBA", "CMYK"):
        return Image.frombytes(mode, (width, height), samples.tobytes())
    return Image.fromarray(samples[..., :3]).convert(mode)


def decoding_cases() -> Iterator[Case]:
    for mode in ("L", "RGB", "CMYK"):
        yield Case(noise(mode), "jpg")
        yield Case(noise(mode), "jpg", {"progressive": True})
    for subsampling in (0, 1):
        yield Case(noise("RGB"), "jpg", {"subsampling": subsampling})
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        yield Case(noise(mode), "png")
    yield Case(noise("RGB").quantize(4), "png", {"bits": 2, "transparency": 1})
    yield Case(noise("L"), "png", {"transparency": 128})
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16", "F"):
        for compression in ("raw", "tiff_lzw"):
            keys = {"channels": 4} if mode == "RGBA" else {}  # `pack` refuses to drop such a band
            yield Case(noise(mode), "tif", {"compression": compression}, keys)
    yield Case(noise("1"), "tif", {"compression": "group4"})
    for mode in ("RGB", "YCbCr"):
        yield Case(noise(mode), "tif", {"compression": "jpeg"})
    for mode in ("1", "L", "P", "RGB", "RGBA"):
        yield Case(noise(mode), "bmp")
    yield Case(noise("RGB").quantize(4), "bmp")
    for mode in ("RGB", "RGBA"):
        yield Case(noise(mode), "webp")
        yield Case(noise(mode), "webp", {"lossless": True})
    yield Case(noise("RGB"), "webp", {"save_all": True, "append_images": [noise("L")]})
    for mode in ("L", "I;16"):
        yield Case(noise(mode), "pgm")
    yield Case(noise("RGB"), "ppm")
    yield Case(noise("1"), "ppm")


def orientation_cases() -> Iterator[Case]:
    for ending in ("jpg", "png", "tif", "webp"):
        for orientation in range(1, 9):
            exif = Image.Exif()
            exif[ORIENTATION_TAG] = orientation
            yield Case(noise("RGB"), ending, {"exif": exif.tobytes()})
        yield Case(noise("RGB"), ending, {"exif": exif.tobytes()}, {"exif_orientation": False})


def geometry_cases() -> Iterator[Case]:
    sizes = [(500, 375, 256, 224), (375, 500, 232, 224), (90, 301, 47, 40), (32, 27, 75, 64)]
    for width, height, resize, size in sizes:
        for interpolation in ("bilinear", "bicubic"):
            for mode in ("L", "RGB"):
                keys = {"resize": resize, "size": size, "interpolation": interpolation}
                yield Case(noise(mode, width, height), "png", keys=keys)
    yield Case(noise("I;16"), "png", keys={"resize": 20})
    yield Case(noise("RGB"), "png", keys={"resize": [20, 70]})
    yield Case(noise("RGB"), "png", keys={"resize": [41, 30], "size": [16, 25]})
    for size in (34, 35, 36, 42, 60):  # margins of each parity, and then padding
        yield Case(noise("RGB"), "png", keys={"size": size})


def reference_pixels(path: Path, keys: dict[str, Any]) -> np.ndarray:
    with path.open("rb") as file:
        image: Image.Image = Image.open(file)
        image.load()
    if keys.get("exif_orientation", True):
        image = ImageOps.exif_transpose(image)
    if image.mode not in ("I;16", "I", "F") and "channels" not in keys:
        image = image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
    if "resize" in keys:
        mode = InterpolationMode(keys.get("interpolation", "bilinear"))
        image = transforms.resize(image, keys["resize"], mode)
    if "size" in keys:
        image = transforms.center_crop(image, keys["size"])
    return np.atleast_3d(np.asarray(image))


def agrees(cohort: Path, case: Case) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "set", "class", f"image.{case.ending}")
        path.parent.mkdir(parents=True)
        case.image.save(path, **case.saved_with)
        packed = f"{scratch}/packed.h5"
        overrides = [f"data.{key}={value}" for key, value in case.keys.items()]
        command = [str(cohort), "pack", f"{scratch}/set", packed, *overrides]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stderr, end="")
            return False
        with h5py.File(packed) as file:
            return np.array_equal(file["images"][0], reference_pixels(path, case.keys))


def check(cohort: Path) -> bool:
    cases = [*decoding_cases(), *orientation_cases(), *geometry_cases()]
    failures = [case for case in cases if not agrees(cohort, case)]
    for case in failures:
        print("differs:", case.image.mode, case.ending, case.saved_with, case.keys)
    print(f"{len(cases) - len(failures)} of {len(cases)} files give the reference's samples")
    return not failures
