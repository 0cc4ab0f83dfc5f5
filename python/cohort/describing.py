"""Finds the one net that a model computes: in evaluation, in training, and at other sizes."""

import warnings
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from .borrowing import BatchNorm, borrowed, is_frozen_norm, simplify, widened
from .errors import UnsupportedModel
from .graph import DROPOUTS, Layer
from .recorder import tensors_in
from .tracing import Trace, outputs_of, trace

EXAMPLES = 2  # with 1, a tensor's shape would not tell the batch from the other axes
USUAL_DIVISOR = 64  # many nets take only multiples of their stride


@dataclass
class Description:
    layers: list[Layer]  # the input first. Each is written with its first spelling
    norm: str
    state: dict[str, Tensor]
    input: Tensor
    output: Tensor
    size_dependence: str | None  # why the net is right only at the input's size


def merged(traces: list[Trace], difference: str) -> list[Layer]:
    """The layers of the longest trace, with the spellings that fit all of them.

    A trace may lack dropout, or a resize or pad `like` a layer whose size it already has.
    """

    def refuse(layer: Layer) -> UnsupportedModel:
        return UnsupportedModel(f"`{layer.kind}` in {layer.place} {difference}")

    layers = [replace(layer) for layer in max((one.layers for one in traces), key=len)]
    names = {layer.name for layer in layers}
    for one in traces:
        twins = {layer.name: layer for layer in one.layers}
        for twin in one.layers:
            if twin.name not in names:
                raise refuse(twin)
        standing_for: dict[str, str] = {}  # each layer's name in this trace
        for layer in layers:
            inputs = [standing_for[source.name] for source in layer.inputs]
            standing_for[layer.name] = layer.name if layer.name in twins else inputs[0]
            if layer.name in twins:
                twin = twins[layer.name]
                is_alike = inputs == [source.name for source in twin.inputs]
                layer.spellings = [s for s in layer.spellings if is_alike and s in twin.spellings]
            elif layer.kind not in DROPOUTS:
                layer.spellings = [s for s in layer.spellings if "like" in s]
            if not layer.spellings:
                raise refuse(layer)
    return layers


def at_other_sizes(model: nn.Module, batch: Tensor, training: bool) -> list[Trace]:
    """Sides that halve evenly, and that are odd at every level whichever way the net rounds."""
    height, width = ((side // USUAL_DIVISOR + 1) * USUAL_DIVISOR for side in batch.shape[2:])
    traces = []
    for extra in (0, -1, 1):
        other = batch.new_zeros(*batch.shape[:2], height + extra, width + extra)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                traces.append(trace(model, other, training))
        except UnsupportedModel as error:
            raise UnsupportedModel(f"at {height + extra}×{width + extra}, {error}") from None
        except (RuntimeError, ValueError, AssertionError):
            pass  # the model does not take this size
    return traces


def frozen_norms(model: nn.Module) -> set[nn.Module]:
    """Those that keep their statistics in training: by their class, by the model's own train(), or
    because the caller has set them to eval() inside a module that trains."""
    singled_out = {
        child
        for parent in model.modules()
        for child in parent.children()
        if parent.training and not child.training and isinstance(child, BatchNorm)
    }
    model.train()
    return singled_out | {m for m in model.modules() if not m.training or is_frozen_norm(m)}


def settle_norms(layers: list[Layer], frozen: set[str]) -> str:
    """Returns the model's norm.type. Only norms of another kind keep a `type` of their own."""
    norms = {layer.name: layer.spellings[0] for layer in layers if layer.kind == "norm"}
    for name, settings in norms.items():
        if settings["type"] == "batch" and name in frozen:
            settings["type"] = "frozen"
            settings.pop("momentum", None)
    kinds = [settings["type"] for settings in norms.values()]
    leading = next((k for k in ("batch", "frozen", "group", "instance") if k in kinds), "none")
    for settings in norms.values():
        if settings["type"] == leading and (leading in ("batch", "frozen") or len(set(kinds)) == 1):
            del settings["type"]
    return leading


def check_momentum(layers: list[Layer], modules: dict[str, nn.Module]) -> None:
    for layer in layers:
        if "momentum" in layer.spellings[0] and getattr(modules[layer.name], "momentum", 0) is None:
            raise UnsupportedModel(
                f"Cohort cannot train `batch_norm` in {layer.place}: its momentum is None; "
                "set it to a number"
            )


def check_outputs(own: list[Tensor], traced: Trace) -> None:
    """Cohort checks itself against the traced logits, so those must be the model's own."""
    if not torch.isfinite(traced.logits).all():
        raise ValueError("the model's output for the example is not finite")
    for a, b in zip(own, traced.outputs, strict=True):
        if a.is_floating_point() and (a - b).abs().max() > 1e-3 * a.abs().max():
            raise UnsupportedModel(
                "the model's output changes from call to call in evaluation, or its "
                "FrozenBatchNorm or LayerNorm is not the usual one"
            )


def describe(model: nn.Module, example: Tensor, training: bool) -> Description:
    """`training` asks for a net that also trains as the model does."""
    with borrowed(model):
        state = model.state_dict()
        if len(tensors_in(list(state.values()))) != len(state):
            raise UnsupportedModel("Cohort cannot store a state dict that has more than tensors")
        state = {name: tensor.clone() for name, tensor in state.items()}
        dtype = next((t.dtype for t in state.values() if t.is_floating_point()), torch.float32)
        batch = widened(example[torch.arange(EXAMPLES) % len(example)]).to(dtype)
        modules = dict(model.named_modules(remove_duplicate=False))
        frozen = frozen_norms(model)

        model.eval()
        own = outputs_of(model(batch.clone()))
        simplify(model)
        traces = [trace(model, batch, False)]
        check_outputs(own, traces[0])
        if training:
            traces.append(trace(model, batch, True))
        layers = merged(traces, "differs between training and evaluation")
        try:
            others = at_other_sizes(model, batch, training)
            layers = merged(traces + others, "depends on the image's size")
            size_dependence = None
        except UnsupportedModel as error:
            size_dependence = str(error)
        norm = settle_norms(layers, {name for name in modules if modules[name] in frozen})
        if training:
            check_momentum(layers, modules)
    count = min(EXAMPLES, len(example))
    return Description(
        layers, norm, state, batch[:count], traces[0].logits[:count], size_dependence
    )
