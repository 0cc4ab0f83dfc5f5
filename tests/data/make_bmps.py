"""Writes BMP files of many layouts, each beside a PNG of the pixels that Pillow reads from it."""

import struct
from pathlib import Path

import numpy as np
from PIL import Image

HEIGHT, WIDTH = 6, 11
random = np.random.default_rng(0)


def write(
    bits: int,
    header: int,
    gap: int = 0,
    masks: tuple[int, ...] = (),
    colours: int = 0,
    top_down: bool = False,
) -> None:
    if header == 12:
        info = struct.pack("<IHHHH", header, WIDTH, HEIGHT, 1, bits)
    else:
        height = -HEIGHT if top_down else HEIGHT
        fields = (header, WIDTH, height, 1, bits, 3 if masks else 0, 0, 0, 0, colours, 0)
        info = struct.pack("<IiiHHIIiiII", *fields)
        info += b"".join(struct.pack("<I", mask) for mask in masks[: 3 if header < 56 else 4])
        info = info.ljust(header, b"\0")
    if bits <= 8:
        info += random.bytes((colours or 1 << bits) * (3 if header == 12 else 4))
    info += random.bytes(gap)
    pixels = random.bytes((WIDTH * bits + 31) // 32 * 4 * HEIGHT)
    if colours:  # half of the indices lie past the palette
        pixels = bytes(index % (2 * colours) for index in pixels)
    start = 14 + len(info)
    path = Path(f"{bits}-{header}-{gap}-{sum(masks[:1] + masks[3:]):x}-{colours}-{top_down}.bmp")
    path.write_bytes(struct.pack("<2sIII", b"BM", start + len(pixels), 0, start) + info + pixels)
    Image.open(path).convert("RGB").save(f"{path}.png")


for header in (12, 40, 52, 56, 64, 108, 124):
    for gap in (0, 2, 1100):
        for bits in (1, 4, 8, 16, 24, 32):
            write(bits, header, gap)
        if header > 12:
            write(8, header, gap, colours=3)
            write(24, header, gap, top_down=True)
            write(16, header, gap, masks=(0xF800, 0x7E0, 0x1F))
            write(32, header, gap, masks=(0xFF000000, 0xFF0000, 0xFF00))
            write(32, header, gap, masks=(0xFF0000, 0xFF00, 0xFF, 0xFF000000))
