"""PNG files of 8 bits, read and written without an image library."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np

# The passes of an interlaced file: the first row and column, and the steps.
ADAM7 = [
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
]


def chunks(png: bytes, kind: bytes) -> bytes:
    """The contents of all the chunks of one kind."""
    content, at = b"", 8
    while at < len(png):
        size, own = struct.unpack(">I4s", png[at : at + 8])
        content += png[at + 8 : at + 8 + size] if own == kind else b""
        at += size + 12
    return content


def unfilter(data: io.BytesIO, height: int, width: int, n: int) -> np.ndarray:
    rows = [[0] * (n + n * width)]
    for _ in range(height):
        method, *line = data.read(1 + n * width)
        row = [0] * n
        for x, value in enumerate(line):
            a, b, c = row[x], rows[-1][x + n], rows[-1][x]
            paeth = min((abs(a + b - c - v), i, v) for i, v in enumerate((a, b, c)))[2]
            row.append((value + (0, a, b, (a + b) // 2, paeth)[method]) % 256)
        rows.append(row)
    return np.array(rows)[1:, n:].reshape(height, width, n)


def decode(png: bytes) -> np.ndarray:
    """[height][width][3] for RGB, and [height][width] for grey or a palette's indices."""
    width, height, depth, kind, _, _, interlaced = struct.unpack(">IIBBBBB", png[16:29])
    assert depth == 8
    pixels = np.zeros((height, width, 3 if kind == 2 else 1), int)
    data = io.BytesIO(zlib.decompress(chunks(png, b"IDAT")))
    for top, left, down, across in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        part = pixels[top::down, left::across]
        if part.size:
            part[:] = unfilter(data, *part.shape)
    return pixels if kind == 2 else pixels[..., 0]


def read(path: str | Path) -> np.ndarray:
    return decode(Path(path).read_bytes())


def write(path: str | Path, pixels: np.ndarray) -> None:
    def chunk(body: bytes) -> bytes:
        return (len(body) - 4).to_bytes(4, "big") + body + zlib.crc32(body).to_bytes(4, "big")

    height, width = pixels.shape[:2]
    header = struct.pack(">IIBBBBB", width, height, 8, 2 if pixels.ndim == 3 else 0, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels.astype(np.uint8)))
    parts = (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts)))
