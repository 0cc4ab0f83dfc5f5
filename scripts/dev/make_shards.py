"""Writes WebDataset shards of tiny, different images, by default as many as ImageNet has.

    python3 scripts/dev/make_shards.py FOLDER [IMAGES [SHARDS [CLASSES]]]

Each image takes 2 kB with its label. The class sets its tint, so a net can learn a little.
"""

import random
import struct
import sys
import zlib
from pathlib import Path

SIDE = 8
BLOCK = 512


def chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(label: int, noise: random.Random) -> bytes:
    tint = bytes(label // 10**place % 10 * 20 for place in range(3))
    rows = b"".join(b"\0" + tint * (SIDE - 2) + noise.randbytes(6) for _ in range(SIDE))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(rows, 0, wbits=9))
    return b"\x89PNG\r\n\x1a\n" + header + body + chunk(b"IEND", b"")


def member(name: str, content: bytes) -> bytes:
    """As tarfile would write it, many times faster."""
    start = name.encode().ljust(100, b"\0") + b"0000644\0" + b"0000000\0" * 2
    start += b"%011o\0%011o\0" % (len(content), 0)
    end = b"0" + bytes(100) + b"ustar\x0000"
    checksum = b"%06o\0 " % (sum(start) + sum(b" " * 8 + b"0ustar00"))
    return (start + checksum + end).ljust(BLOCK, b"\0") + content + bytes(-len(content) % BLOCK)


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    given = [int(word) for word in sys.argv[2:]]
    images, shards, classes = given + [1_281_167, 1024, 1000][len(given) :]
    folder.mkdir(parents=True, exist_ok=True)
    noise = random.Random(folder.name)
    for shard in range(shards):
        with (folder / f"shard-{shard:04}.tar").open("wb") as tar:
            for i in range(images * shard // shards, images * (shard + 1) // shards):
                tar.write(member(f"{i:08}.png", png(i % classes, noise)))
                tar.write(member(f"{i:08}.cls", b"%d" % (i % classes)))
            tar.write(bytes(2 * BLOCK))


if __name__ == "__main__":
    main()
