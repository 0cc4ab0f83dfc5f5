"""Writes a model as a folder that Cohort reads."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from .describing import Description, describe
from .errors import UnsupportedModel
from .graph import pair
from .net_file import net_text
from .tensor_files import as_safetensors

MARK = "cohort_format"  # each file starts with it, so that `save` knows its own


def write_folder(folder: Path, model: Description, config: dict[str, Any]) -> None:
    metadata = {MARK: "1", "format": "pt"}
    example = {"input": model.input, "output": model.output}
    files = {
        "net.yaml": f"# {MARK} 1\n{net_text(model.layers, model.state)}".encode(),
        "model.safetensors": as_safetensors(model.state, metadata),
        "example.safetensors": as_safetensors(example, metadata),
        "config.json": (json.dumps({MARK: 1, "norm": model.norm} | config) + "\n").encode(),
    }
    for path in (folder / name for name in files if (folder / name).exists()):
        with path.open("rb") as file:
            if MARK.encode() not in file.read(64):
                raise FileExistsError(f"cohort.save did not write {path}; name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)


def per_channel(name: str, numbers: Any, channels: int) -> list[float]:
    values: list[float] = torch.as_tensor(numbers, dtype=torch.float64).flatten().tolist()
    if len(values) not in (1, channels):
        raise ValueError(f"{name} has {len(values)} numbers, for images of {channels} channels")
    return values


def class_count(model: Description) -> int:
    return max(model.output.shape[1], 2)  # one output stands for two classes


def save(
    model: nn.Module,
    example: Tensor,
    folder: str | PathLike[str],
    *,
    mean: float | Sequence[float] | Tensor | None = None,
    std: float | Sequence[float] | Tensor | None = None,
    classes: Sequence[str] | None = None,
    resize: int | Sequence[int] | None = None,
    size: int | Sequence[int] | None = None,
) -> None:
    """Writes the folder that `cohort import`, `model.init` and `cohort diagnose` take.

    `example` is one normalised N×C×H×W batch. `mean` and `std` are those of Normalize, `resize`
    that of Resize, `size` that of CenterCrop, and `classes` the names in the order of the outputs.
    The model stays as it is. Raises UnsupportedModel if a net file cannot say what it does.
    """
    if not isinstance(example, Tensor) or example.dim() != 4 or not example.numel():
        raise ValueError("example must be one batch of images, as a tensor of N×C×H×W")
    config: dict[str, Any] = {}
    for key, numbers in (("mean", mean), ("std", std)):
        if numbers is not None:
            config[key] = per_channel(key, numbers, example.shape[1])
    for key, sides in (("resize", resize), ("size", size)):
        if sides is not None:
            config[key] = sides
    if size is not None and pair(size) != example.shape[2:]:
        raise ValueError(f"size is {size}, but the example's is {list(example.shape[2:])}")
    described = describe(model, example, training=True)
    if described.size_dependence and size is None:
        raise UnsupportedModel(
            f"{described.size_dependence}. To use the model at the example's size alone, give "
            f"size={list(example.shape[2:])}"
        )
    if classes is not None:
        config["classes"] = [str(name) for name in classes]
        if len(classes) not in (class_count(described), described.output.shape[1]):
            outputs = described.output.shape[1]
            raise ValueError(f"classes has {len(classes)} names, for {outputs} outputs")
    write_folder(Path(folder), described, config)
