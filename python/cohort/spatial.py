"""Translates pooling, resizing and padding."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .graph import Graph, Layer, Shape, Value, likes, pair, require, unless_default, written

Size = int | Sequence[int]


def pool(
    kind: str,
    graph: Graph,
    x: Value,
    kernel: Size,
    stride: Size | None,
    padding: Size,
    **flags: Any,
) -> Value:
    settings = {"kernel_size": written(kernel)} | unless_default(
        stride=(written(stride or kernel), written(kernel)), padding=(written(padding), 0), **flags
    )
    spare = [k - side for k, side in zip(pair(kernel), x.layer.shape.size, strict=True)]
    if min(spare) < 0 or "padding" in settings:
        return graph.spatial(kind, x, settings)
    # A window may be the map's own size, or with ceil_mode one that is meant to cover any map.
    whole = {"kind": f"adaptive_{kind}"}
    return graph.spatial(kind, x, *([whole, settings] if any(spare) else [settings, whole]))


def max_pool2d(
    graph: Graph,
    input: Value,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Value:
    require(written(dilation) == 1, "it is dilated")
    return pool(
        "max_pool", graph, input, kernel_size, stride, padding, ceil_mode=(ceil_mode, False)
    )


def avg_pool2d(
    graph: Graph,
    input: Value,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    require(divisor_override is None, "it has a divisor_override")
    flags = {"ceil_mode": (ceil_mode, False), "count_include_pad": (count_include_pad, True)}
    return pool("avg_pool", graph, input, kernel_size, stride, padding, **flags)


def adaptive_pool(
    kind: str, graph: Graph, input: Value, output_size: Size, return_indices: bool = False
) -> Value:
    size = written(graph.result.shape[2:])
    return graph.spatial(kind, input, unless_default(output_size=(size, 1)))


def pools_whole_sides(layer: Layer) -> bool:
    sides = zip(layer.shape.size, layer.inputs[0].shape.size, strict=True)
    return all(after in (1, before) for after, before in sides)


def reduce(
    kind: str, graph: Graph, input: Value, dim: Size = (), keepdim: bool = False, axis: Size = ()
) -> Value:
    """A mean or a maximum over the height, the width or both."""
    given = axis if dim == () else dim
    dims = [d % len(input.axes) for d in (given if isinstance(given, Sequence) else [given])]
    letters = "".join(input.axes[d] for d in dims)
    require(dims and set(letters) <= set("HW"), "it is not over height and width")
    source = input.layer
    channels, height, width = source.shape
    shape = Shape(channels, 1 if "H" in letters else height, 1 if "W" in letters else width)
    if source.kind == kind and pools_whole_sides(source):  # as in x.mean(3).mean(2)
        source = source.inputs[0]
    layer = graph.add(kind, [source], shape, unless_default(output_size=(written(shape.size), 1)))
    return Value(layer, [axis for d, axis in enumerate(input.axes) if keepdim or d not in dims])


def interpolate(
    graph: Graph,
    input: Value,
    size: Size | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Value:
    require(mode in ("nearest", "bilinear"), f"its mode is {mode}, not nearest or bilinear")
    require(input.has_axes("NCHW"), "its input is not arranged as N×C×H×W")
    settings = {"mode": mode} | unless_default(align_corners=(bool(align_corners), False))
    before, after = input.layer.shape, Shape(*graph.result.shape[1:])
    factors = after.height / before.height, after.width / before.width
    require(not antialias or min(factors) >= 1, "it shrinks with antialias=True")
    if scale_factor is not None and not recompute_scale_factor:
        return graph.spatial("resize", input, settings | {"scale_factor": written(scale_factor)})
    return graph.spatial(
        "resize",
        input,
        *likes(graph.measured, after, **settings),
        settings | {"size": written(after.size)},
        settings | {"scale_factor": written(factors)},
        *likes(graph.layers, after, **settings),
    )


def padded(graph: Graph, source: Layer, amounts: Sequence[int]) -> Layer:
    """Takes up to six amounts in F.pad's order. Negative ones crop."""
    left, right, top, bottom, front, back = padding = [*amounts, 0, 0, 0, 0][:6]
    channels, height, width = source.shape
    shape = Shape(channels + front + back, height + top + bottom, width + left + right)
    if front or back:
        return graph.add("pad", [source], shape, {"padding": padding})
    is_centred = left == int((left + right) / 2) and top == int((top + bottom) / 2)
    centred = likes(graph.measured, shape) if is_centred else []
    return graph.add("pad", [source], shape, *centred, {"padding": padding[:4]})


def pad(
    graph: Graph,
    input: Value,
    pad: Sequence[int],
    mode: str = "constant",
    value: float | None = None,
) -> Value:
    require(mode == "constant", f"its padding mode is {mode}, not zeros")
    require(not value, f"it pads with {value}, not zeros")
    require(input.has_axes("NCHW") and not any(pad[6:]), "it does not pad an N×C×H×W map")
    return Value(padded(graph, input.layer, pad), "NCHW")


CALLS: dict[str, Callable[..., Any]] = {
    **{call.__name__: call for call in (max_pool2d, avg_pool2d, interpolate, pad)},
    "adaptive_avg_pool2d": partial(adaptive_pool, "adaptive_avg_pool"),
    "adaptive_max_pool2d": partial(adaptive_pool, "adaptive_max_pool"),
    "mean": partial(reduce, "adaptive_avg_pool"),
    "amax": partial(reduce, "adaptive_max_pool"),
}
