"""Translates the calls that only rearrange or slice a tensor. Most of them need no layer."""

from collections.abc import Callable, Sequence
from typing import Any

from .graph import Graph, Layer, Shape, Unsayable, Value, Weight, require, written
from .spatial import padded


def same(graph: Graph, input: Value, *_: Any, **__: Any) -> Value:
    require(graph.result.is_floating_point(), "it converts to whole numbers")
    return input


def reshape(graph: Graph, input: Value, *_: Any, **__: Any) -> Value:
    """Deals the letters, in their order, to the new dimensions."""
    waiting, axes = list("".join(input.axes)), []
    for wanted in graph.result.shape:
        axis, length = "", 1
        while length < wanted and waiting:
            axis += waiting.pop(0)
            length *= input.length(axis[-1]) or graph.batch_size
        require(length == wanted, "it splits the batch, the channels or a side into parts")
        axes.append(axis)
    result = Value(input.layer, axes)
    source = input.layer.before_dropout()
    is_pooled = source.kind.startswith("adaptive") and source.shape.size == (1, 1)
    if len(input.axes) <= 2 or is_pooled or not result.has_axes(["N", "CHW"]):
        return result
    return Value(graph.add("flatten", [input.layer], Shape(input.length("CHW"), 1, 1)), "NC")


def permute(graph: Graph, input: Value, *order: Any, dims: Sequence[int] = ()) -> Value:
    dims = dims or (order[0] if isinstance(order[0], Sequence) else order)
    return Value(input.layer, [input.axes[dim] for dim in dims])


def transpose(graph: Graph, input: Value, dim0: int, dim1: int) -> Value:
    axes = list(input.axes)
    axes[dim0], axes[dim1] = axes[dim1], axes[dim0]
    return Value(input.layer, axes)


def movedim(graph: Graph, input: Value, source: int, destination: int) -> Value:
    axes = list(input.axes)
    moved = axes.pop(source)
    axes.insert(destination % len(input.axes), moved)
    return Value(input.layer, axes)


def expand(graph: Graph, input: Value, *_: Any, **__: Any) -> Value:
    lengths = graph.result.shape
    require(len(lengths) == len(input.axes), "it adds dimensions")
    for axis, length in zip(input.axes, lengths, strict=True):
        require(not axis or length == (input.length(axis) or graph.batch_size), "it tiles")
    grows = any(not axis and n > 1 for axis, n in zip(input.axes, lengths, strict=True))
    return Value(input.layer, input.axes, expanded=grows)


def sliced(graph: Graph, x: Value, ranges: dict[str, range]) -> Layer:
    """Crops to a range of C, H and W, then takes every so many pixels."""
    require(set(ranges) <= set("CHW"), "it slices the batch, or a flattened map")
    whole = {letter: range(x.length(letter)) for letter in "WHC"}
    across, down, channels = (whole | ranges).values()
    require(channels.step == 1, "it skips channels")
    crops = [
        amount
        for kept, full in zip((across, down, channels), whole.values(), strict=True)
        for amount in (-kept.start, kept.stop - full.stop)
    ]
    layer = x.layer
    if any(crops):
        layer = padded(graph, layer, crops)
    if (down.step, across.step) != (1, 1):
        shape = Shape(len(channels), len(down), len(across))
        settings = {"padding": [0, 0], "stride": written((down.step, across.step))}
        layer = graph.add("pad", [layer], shape, settings)
    return layer


def getitem(graph: Graph, input: Value, key: Any) -> Value:
    keys = list(key) if isinstance(key, tuple) else [key]
    if not all(k is None or k is ... or isinstance(k, int | slice) for k in keys):
        raise Unsayable("it indexes by a list or a tensor")
    keys += [...] * (... not in keys)
    rest = keys.index(...)
    keys[rest : rest + 1] = [slice(None)] * (len(input.axes) + keys.count(None) + 1 - len(keys))
    waiting, axes, ranges = list(input.axes), [], {}
    for k in keys:
        axis = "" if k is None else waiting.pop(0)
        if not isinstance(k, int):
            axes.append(axis)
        if axis and k != slice(None):
            part = slice(k, k + 1 or None) if isinstance(k, int) else k
            ranges[axis] = range(input.length(axis))[part]
    return Value(sliced(graph, input, ranges), axes)


def split(graph: Graph, input: Value, *_: Any, **__: Any) -> list[Value]:
    require("C" in input.axes, "it does not split channels")
    counts = [part.shape[input.axes.index("C")] for part in graph.result]
    require(sum(counts) == input.layer.shape.channels, "it does not split channels")
    parts = [range(sum(counts[:i]), sum(counts[: i + 1])) for i in range(len(counts))]
    return [Value(sliced(graph, input, {"C": part}), input.axes) for part in parts]


KEEPING = ("contiguous", "clone", "to", "float", "double", "type", "type_as", "cpu")
RESHAPING = ("view", "view_as", "reshape", "reshape_as", "flatten", "squeeze", "unsqueeze")


def weight_view(name: str, weight: Weight, result: Any) -> Weight:
    """What a call makes of a parameter alone. Its values must stay, and keep their order."""
    keeps_order = name in (*KEEPING, *RESHAPING, "getitem")
    require(keeps_order and result.numel() == weight.view.numel(), f"it changes {weight.name}")
    return Weight(weight.name, weight.parameter, result)


CALLS: dict[str, Callable[..., Any]] = {
    **{call.__name__: call for call in (permute, transpose, movedim, getitem)},
    **dict.fromkeys(KEEPING, same),
    **dict.fromkeys(RESHAPING, reshape),
    **dict.fromkeys(["expand", "expand_as", "repeat"], expand),
    **dict.fromkeys(["split", "chunk"], split),
}
