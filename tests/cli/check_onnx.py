"""For test_export.c: check_onnx.py '[[HEIGHT, WIDTH], ...]' NAME...

Checks each NAME.onnx, runs it in ONNX Runtime on batches of 1 and 3 images of each size, and
compares that with `cohort predict NAME.h5 --logits`. It prints what it found as a JSON list.
"""

import csv
import json
import subprocess
import sys
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime


def write_png(path: str, pixels: np.ndarray) -> None:
    def chunk(body: bytes) -> bytes:
        return (len(body) - 4).to_bytes(4, "big") + body + zlib.crc32(body).to_bytes(4, "big")

    height, width, _ = pixels.shape
    header = width.to_bytes(4, "big") + height.to_bytes(4, "big") + bytes([8, 2, 0, 0, 0])
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    chunks = (b"IHDR" + header, b"IDAT" + rows, b"IEND")
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))


def predict(checkpoint: str, images: np.ndarray, resized: bool) -> np.ndarray:
    names = [f"{i}.png" for i in range(len(images))]
    for name, pixels in zip(names, images, strict=True):
        write_png(name, pixels)
    size = [f"data.size={list(images.shape[1:3])}"] if resized else []
    command = ["cohort", "predict", checkpoint, *names, "--logits", "run.threads=1", *size]
    rows = csv.DictReader(subprocess.check_output(command, text=True).splitlines())
    return np.array([[float(row[key]) for key in row if key.startswith("logit_")] for row in rows])


def check(checkpoint: str, path: str, sizes: list[list[int]]) -> dict[str, object]:
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    mean, std = (np.array(json.loads(metadata[key])) for key in ("cohort.mean", "cohort.std"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    shape = session.get_inputs()[0].shape
    random, errors, contrasts = np.random.RandomState(0), [], []
    for size in sizes:
        noise = random.randint(0, 128, (3, *size, 3))
        images = (noise + random.randint(0, 128, (3, 1, 1, 3))).astype(np.uint8)
        expected = predict(checkpoint, images, resized="H" in shape)
        x = ((images / 255 - mean) / std).transpose(0, 3, 1, 2).astype(np.float32)
        for batch in (1, 3):
            (logits,) = session.run(["logits"], {"input": x[:batch]})
            errors.append(np.abs(logits - expected[:batch]).max())
        contrasts.append(np.ptp(expected, axis=0).max())
    return {
        "error": float(np.max(errors)),
        "contrast": float(np.min(contrasts)),  # how much the logits depend on the image
        "input": "×".join(map(str, shape)),
        "nodes": Counter(node.op_type for node in model.graph.node),
        "metadata": metadata,
    }


if __name__ == "__main__":
    all_sizes = json.loads(sys.argv[1])
    print(json.dumps([check(f"{name}.h5", f"{name}.onnx", all_sizes) for name in sys.argv[2:]]))
