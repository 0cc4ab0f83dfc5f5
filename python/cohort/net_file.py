"""Writes a net as YAML."""

import json
import re
from typing import Any

from torch import Tensor

from .graph import Layer, Settings

YAML_WORDS = ("null", "true", "false", "yes", "no", "on", "off", "y", "n")


def as_yaml(item: Any) -> str:
    if isinstance(item, dict):
        return "{" + ", ".join(f"{key}: {as_yaml(value)}" for key, value in item.items()) + "}"
    if isinstance(item, list):
        return "[" + ", ".join(map(as_yaml, item)) + "]"
    if isinstance(item, float) and item.is_integer():
        return str(int(item))
    is_word = isinstance(item, str) and re.fullmatch(r"[A-Za-z_][\w./]*", item, re.ASCII)
    return item if is_word and item.lower() not in YAML_WORDS else json.dumps(item)


def entries(layers: list[Layer]) -> list[Settings]:
    """Leaves out the inputs and the names that go without saying."""
    written: list[Settings] = []
    for before, layer in zip(layers, layers[1:], strict=False):
        entry = {"name": layer.name, "kind": None, "inputs": [x.name for x in layer.inputs]}
        if entry["inputs"] == [before.name]:
            del entry["inputs"]
        written.append(entry | layer.spellings[0])
    mentioned = {name for e in written for name in (*e.get("inputs", []), e.get("like"))}
    for entry, layer in zip(written, layers[1:], strict=True):
        if not layer.tensors and layer.kind != "norm" and layer.name not in mentioned:
            del entry["name"]
    return written


def mark_classes(written: list[Settings], classes: int) -> None:
    outputs = [(e, key) for e in written for key in ("out_channels", "out_features") if key in e]
    for entry, key in outputs[-1:]:
        if entry[key] == classes > 1:
            entry[key] = "classes"


def net_text(layers: list[Layer], state: dict[str, Tensor]) -> str:
    written = entries(layers)
    mark_classes(written, layers[-1].shape.channels)
    lines = ["layers:", *(f"  - {as_yaml(entry)}" for entry in written)]
    used = {name for layer in layers for name in layer.tensors}
    used |= {f"{layer.name}.num_batches_tracked" for layer in layers if layer.kind == "norm"}
    unused = [name for name in state if name not in used]
    if unused:
        lines += ["unused:", *(f"  {as_yaml(name)}: {list(state[name].shape)}" for name in unused)]
    return "\n".join(lines) + "\n"
