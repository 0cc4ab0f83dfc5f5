"""Quantises an exported model to int8, with ONNX Runtime's static quantiser."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from prepare import prepare

ENDINGS = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
CALIBRATION_IMAGES = 50  # the quantiser holds all their activations in memory


class Reader(quantization.CalibrationDataReader):
    def __init__(self, images: list[np.ndarray]) -> None:
        # The quantiser stacks the activations, so they must have one size.
        height, width = np.min([image.shape[2:] for image in images], axis=0)
        self.batches = ({"input": image[..., :height, :width]} for image in images)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="from `cohort export`")
    parser.add_argument("out")
    parser.add_argument("images", type=Path, help="a folder of training images, to calibrate on")
    parser.add_argument("--start", metavar="LAYER", help="the layers before it stay in float32")
    arguments = parser.parse_args()

    model = onnx.load(arguments.model)
    names = [node.name for node in model.graph.node]  # such as blocks.4.0.conv_pw/Conv_154
    start = 0
    if arguments.start:
        prefixes = (f"{arguments.start}.", f"{arguments.start}/")
        start = next((i for i, name in enumerate(names) if name.startswith(prefixes)), -1)
        if start < 0:
            layers = ", ".join(dict.fromkeys(name.split("/")[0] for name in names))
            parser.error(f"{arguments.model} has no layer {arguments.start}; it has {layers}")

    paths = sorted(p for p in arguments.images.rglob("[!.]*") if p.suffix.lower() in ENDINGS)
    if not paths:
        parser.error(f"{arguments.images} holds no images; name a folder of training images")
    spread = np.linspace(0, len(paths) - 1, min(len(paths), CALIBRATION_IMAGES), dtype=int)
    metadata = {entry.key: entry.value for entry in model.metadata_props}

    quantization.quantize_static(
        arguments.model,
        arguments.out,
        Reader([prepare(paths[i], metadata) for i in spread]),
        nodes_to_exclude=names[:start],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,  # folded norms give a layer's filters very different scales
        reduce_range=True,  # weights of 7 bits, whose products cannot overflow without VNNI
        # A few huge activations would otherwise take most of the 256 levels.
        calibrate_method=quantization.CalibrationMethod.Percentile,
        extra_options={"CalibPercentile": 99.9},
    )


if __name__ == "__main__":
    main()
