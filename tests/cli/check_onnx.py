"""For test_export.c: check_onnx.py '[[HEIGHT, WIDTH], ...]' NAME...

Checks each NAME.onnx, runs it in ONNX Runtime on batches of 1 and 3 images of each size, and
compares that with `cohort predict NAME.h5 --logits`. A U-Net prints no logits, so its masks are
compared with `predict`'s, and its loss with `eval`'s. It prints what it found as a JSON list.
"""

import csv
import json
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import png_files


def predict(checkpoint: str, images: np.ndarray, resized: bool) -> np.ndarray:
    names = [f"{i}.png" for i in range(len(images))]
    for name, pixels in zip(names, images, strict=True):
        png_files.write(name, pixels)
    size = [f"data.size={list(images.shape[1:3])}"] if resized else []
    command = ["cohort", "predict", checkpoint, *names, "--logits", "run.threads=1", *size]
    rows = csv.DictReader(subprocess.check_output(command, text=True).splitlines())
    return np.array([[float(row[key]) for key in row if key.startswith("logit_")] for row in rows])


def segmentation_error(checkpoint: str, images: np.ndarray, logits: np.ndarray) -> float:
    """The larger of the losses' difference and how far a predicted class's logit falls short."""
    assert logits.shape[2:] == images.shape[1:3]
    masks = np.random.RandomState(1).randint(0, logits.shape[1], images.shape[:3])
    shutil.rmtree("set", ignore_errors=True)
    for i, (pixels, mask) in enumerate(zip(images, masks, strict=True)):
        png_files.write(f"set/images/{i}.png", pixels)
        png_files.write(f"set/masks/{i}.png", mask)
    subprocess.check_output(["cohort", "predict", checkpoint, "set", "--out=out", "run.threads=1"])
    predicted = np.array([png_files.read(f"out/{i}.png") for i in range(len(images))])
    assert len(np.unique(predicted)) > 1
    shortfall = logits.max(1) - np.take_along_axis(logits, predicted[:, None], 1)[:, 0]
    command = ["cohort", "eval", checkpoint, "data.val=set", "--json", "run.threads=1"]
    losses = np.logaddexp.reduce(logits, 1) - np.take_along_axis(logits, masks[:, None], 1)[:, 0]
    loss = json.loads(subprocess.check_output(command))["loss"]
    return float(max(shortfall.max(), abs(losses.mean(dtype=np.float64) - loss)))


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
        x = ((images / 255 - mean) / std).transpose(0, 3, 1, 2).astype(np.float32)
        logits, first = (session.run(["logits"], {"input": x[:batch]})[0] for batch in (3, 1))
        if logits.ndim == 4:
            expected = logits
            errors.append(segmentation_error(checkpoint, images, logits))
        else:
            expected = predict(checkpoint, images, resized="H" in shape)
            errors.append(np.abs(logits - expected).max())
        errors.append(np.abs(first - expected[:1]).max())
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
