"""Runs a borrowed model once, and returns the layers that its logits depend on."""

import random
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor, nn

from .borrowing import BatchNorm
from .errors import UnsupportedModel
from .graph import Graph, Layer, Refusal, Value
from .recorder import Logits, Recorder, tensors_in


@dataclass
class Trace:
    layers: list[Layer]  # the input first, and the logits last
    outputs: list[Tensor]  # as the model gave them
    logits: Tensor  # N×classes, or N×classes×H×W


def outputs_of(returned: Any) -> list[Tensor]:
    """The tensors that may be the logits, the likeliest first."""
    for key in ("logits", "out"):
        if isinstance(returned, Mapping) and key in returned:
            return tensors_in(returned[key])
        if isinstance(getattr(returned, key, None), Tensor):
            return [getattr(returned, key)]
    return tensors_in(returned)


def run(model: nn.Module, batch: Tensor, recorder: Recorder) -> list[Tensor]:
    def enter(name: str, module: nn.Module, _: Any) -> None:
        recorder.places.append(f"{name or 'the model'} ({type(module).__name__})")

    def leave(*_: Any) -> None:
        recorder.places.pop()

    recorder.places.append("the model")  # for its hooks
    state = random.getstate()
    with ExitStack() as stack:
        for name, module in model.named_modules():
            stack.enter_context(module.register_forward_pre_hook(partial(enter, name)))
            stack.enter_context(module.register_forward_hook(leave))
        with recorder:
            returned = model(batch)
    if random.getstate() != state:
        raise UnsupportedModel("Cohort cannot compute a forward pass that draws from `random`")
    return outputs_of(returned)


def find_logits(recorder: Recorder, outputs: list[Tensor]) -> Logits:
    """The first output, unless a later one is computed from it, as in (features, logits)."""
    found = None
    for tensor in outputs:
        meaning, meant = recorder.meanings.get(id(tensor)), recorder.meant(tensor)
        logits = meaning and meaning.logits
        if not logits and isinstance(meant, Value) and not meant.expanded:
            logits = Logits(meant, tensor)
        if not found and not logits and isinstance(meant, Refusal):
            raise UnsupportedModel(meant.message)
        if logits and (not found or found.value.layer in logits.value.layer.ancestry()):
            found = logits
    if not found:
        raise UnsupportedModel("the model returns no tensor that depends on the image")
    return found


def in_standard_order(logits: Logits, batch_size: int) -> Tensor:
    letters = "".join(logits.value.axes)
    lengths = [logits.value.length(letter) or batch_size for letter in letters]
    order = [letters.index(letter) for letter in "NCHW" if letter in letters]
    shape = logits.value.layer.shape
    arranged = logits.tensor.reshape(lengths).permute(order)
    return arranged.reshape(batch_size, *(shape[:1] if shape.size == (1, 1) else shape))


def name_layers(layers: list[Layer]) -> None:
    """A layer without tensors is named after the last one with some, as in `bn1/relu`. So it keeps
    its name in a trace that has other layers elsewhere."""
    counts: Counter[str] = Counter()
    anchor = "input"
    for layer in layers[1:]:
        if layer.tensors:
            anchor = layer.name
            counts[anchor] += 1
            if counts[anchor] > 1:
                raise UnsupportedModel(
                    f"Cohort cannot share weights: {layer.place} uses {layer.tensors[0]} again"
                )
        else:
            # Another norm.type would give a norm tensors, whose names cannot have a slash.
            name = f"{anchor}{'_' if layer.kind == 'norm' else '/'}{layer.kind}"
            counts[name] += 1
            layer.name = name + (str(counts[name]) if counts[name] > 1 else "")


def trace(model: nn.Module, batch: Tensor, training: bool) -> Trace:
    model.train(training)
    for module in model.modules():
        # It makes the same call in either mode, and so SyncBatchNorm waits for no other rank.
        module.training &= not isinstance(module, BatchNorm)
    # A module that is registered twice goes by its last name, which load_state_dict reads last.
    names = {id(tensor): name for name, tensor in model.state_dict(keep_vars=True).items()}
    batch = batch.clone()
    graph = Graph(batch, names, training)
    recorder = Recorder(graph, batch, model)
    outputs = run(model, batch, recorder)
    if outputs and outputs[0].shape[:1] != batch.shape[:1]:
        shape = "×".join(map(str, outputs[0].shape))
        raise RuntimeError(f"the model's output for {len(batch)} images has the shape {shape}")
    logits = find_logits(recorder, outputs)
    needed = logits.value.layer.ancestry()
    layers = [layer for layer in graph.layers if layer in needed]
    name_layers(layers)
    for layer in layers:
        layer.spellings = [
            spelling | ({"like": spelling["like"].name} if "like" in spelling else {})
            for spelling in layer.spellings
            if spelling.get("like", layer) in needed
        ]
    return Trace(layers, outputs, in_standard_order(logits, len(batch)))
