"""Translates activations, dropout and arithmetic."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .graph import Graph, Layer, Shape, Unsayable, Value, Weight, require, unless_default

Operand: TypeAlias = Value | Weight | Tensor | float

MOST_CONSTANTS = 16


def activation(kind: str, graph: Graph, input: Value, inplace: bool = False) -> Value:
    return graph.elementwise(kind, input)


def leaky_relu(
    graph: Graph, input: Value, negative_slope: float = 0.01, inplace: bool = False
) -> Value:
    return graph.elementwise("leaky_relu", input, negative_slope=negative_slope)


def gelu(graph: Graph, input: Value, approximate: str = "none") -> Value:
    return graph.elementwise("gelu", input, **unless_default(approximate=(approximate, "none")))


def clamp(graph: Graph, input: Value, min: float | None = None, max: float | None = None) -> Value:
    require(min == 0 and max in (None, 6), "its limits are not those of ReLU or ReLU6")
    return graph.elementwise("relu6" if max else "relu", input)


def hardtanh(
    graph: Graph, input: Value, min_val: float = -1, max_val: float = 1, inplace: bool = False
) -> Value:
    return clamp(graph, input, min_val, max_val)


def dropout(
    kind: str,
    graph: Graph,
    input: Value,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
) -> Value:
    if not training or not p:
        return input
    require(graph.training, "it also drops in evaluation; give it training=self.training")
    if kind == "dropout2d":
        require(input.has_axes("NCHW") or input.has_axes("NC"), "it does not drop channels")
    return graph.elementwise(kind, input, p=p)


def common_axes(values: Sequence[Value]) -> list[str]:
    """The axes of what the values broadcast to."""
    unlike = "its inputs are arranged differently"
    require(len({len(x.axes) for x in values}) == 1, unlike)
    dims = [set(axes) - {""} for axes in zip(*(x.axes for x in values), strict=True)]
    axes = ["".join(letters) for letters in dims]
    require(max(map(len, dims)) == 1 and len(set("".join(axes))) == len("".join(axes)), unlike)
    return axes


def at_one_size(graph: Graph, values: Sequence[Value]) -> list[Layer]:
    """Resizes those of 1×1 that PyTorch broadcasts or expands to the others' size."""
    full = max((x.layer for x in values), key=lambda layer: layer.shape.size)

    def enlarged(layer: Layer) -> Layer:
        require(layer.shape.size == (1, 1), "its inputs have different sizes")
        shape = Shape(layer.shape.channels, *full.shape.size)
        return graph.add("resize", [layer], shape, {"mode": "nearest", "like": full})

    return [x.layer if x.layer.shape.size == full.shape.size else enlarged(x.layer) for x in values]


def per_channel(graph: Graph, x: Value, constant: Operand) -> list[float]:
    """One number, or one for each channel."""
    if isinstance(constant, Weight):
        require(not constant.parameter.requires_grad, f"{constant.name} is a parameter")
        constant = constant.view
    if isinstance(constant, Value):
        raise Unsayable("its second input depends on the image")
    if not isinstance(constant, Tensor):
        return [float(constant)]
    numbers = constant.double().expand(graph.result.shape)
    if numbers.min() == numbers.max():
        return [numbers.min().item()]
    require("C" in x.axes, "its constant differs from pixel to pixel")
    rows = numbers.movedim(x.axes.index("C"), 0).flatten(1)
    require(torch.all(rows == rows[:, :1]), "its constant differs from pixel to pixel")
    require(len(rows) <= MOST_CONSTANTS, f"it has over {MOST_CONSTANTS} constants")
    return list(rows[:, 0].tolist())


def normalize(graph: Graph, x: Value, mean: list[float], std: list[float]) -> Value:
    if mean == [0] and std == [1]:
        return x
    before = x.layer.spellings[0]
    if before["kind"] == "normalize" and before["std"] == [1] and mean == [0]:
        x, mean = Value(x.layer.inputs[0], x.axes), before["mean"]
    return graph.elementwise("normalize", x, mean=mean, std=std)


def learned(graph: Graph, kind: str, x: Value, weight: Weight) -> Value:
    count = weight.view.numel()
    lengths = [1] * len(x.axes) + list(weight.view.shape)
    along_channels = "C" in x.axes and lengths[x.axes.index("C") - len(x.axes)] == count
    require(count == 1 or along_channels, f"{weight.name} is not one value for each channel")
    shape = unless_default(shape=(list(weight.parameter.shape), [x.layer.shape.channels]))
    result = graph.elementwise(kind, x, **shape)
    result.layer.name, result.layer.tensors = weight.name, [weight.name]
    return result


def image_first(a: Operand, b: Operand) -> tuple[Value, Operand]:
    if isinstance(a, Value):
        return a, b
    if isinstance(b, Value):
        return b, a
    raise Unsayable("it computes a weight")


def add(graph: Graph, input: Operand, other: Operand) -> Value:
    x, term = image_first(input, other)
    if isinstance(term, Weight):
        return learned(graph, "shift", x, term)
    if not isinstance(term, Value):
        return normalize(graph, x, [-number for number in per_channel(graph, x, term)], [1])
    require(x.layer.shape.channels == term.layer.shape.channels, "its inputs' channels differ")
    inputs = at_one_size(graph, [x, term])
    return Value(graph.add("add", inputs, inputs[0].shape), common_axes([x, term]))


def mul(graph: Graph, input: Operand, other: Operand) -> Value:
    x, factor = image_first(input, other)
    if isinstance(factor, Weight):
        return learned(graph, "scale", x, factor)
    if not isinstance(factor, Value):
        factors = per_channel(graph, x, factor)
        require(all(factors), "it multiplies by zero")
        return normalize(graph, x, [0], [1 / number for number in factors])
    shapes = x.layer.shape, factor.layer.shape
    small, large = sorted(shapes)
    allowed = large, Shape(large.channels, 1, 1), large._replace(channels=1)
    require(small in allowed, "its inputs have different shapes")
    return Value(graph.add("multiply", [x.layer, factor.layer], large), common_axes([x, factor]))


def sub(graph: Graph, input: Value, other: Operand) -> Value:
    if not isinstance(other, Value):
        return normalize(graph, input, per_channel(graph, input, other), [1])
    return add(graph, input, neg(graph, other))


def neg(graph: Graph, input: Value) -> Value:
    return normalize(graph, input, [0], [-1])


def rsub(graph: Graph, input: Value, other: Operand) -> Value:
    return normalize(graph, input, per_channel(graph, input, other), [-1])


def div(graph: Graph, input: Value, other: Operand) -> Value:
    return normalize(graph, input, [0], per_channel(graph, input, other))


def cat(graph: Graph, tensors: Sequence[Value], dim: int = 0, axis: int | None = None) -> Value:
    dim = dim if axis is None else axis
    require(all(isinstance(x, Value) for x in tensors), "an input does not come from the image")
    require(all(x.is_channels(dim) for x in tensors), "it does not join channels")
    if len(tensors) == 1:
        return tensors[0]
    inputs, axes = at_one_size(graph, tensors), common_axes(tensors)
    axes[dim] = "C"
    shape = inputs[0].shape._replace(channels=sum(layer.shape.channels for layer in inputs))
    require(shape.channels == graph.result.shape[dim], "it joins repeated channels")
    return Value(graph.add("concat", inputs, shape), axes)


ACTIVATIONS = ("relu", "relu6", "silu", "hardswish", "sigmoid", "hardsigmoid", "tanh")

CALLS: dict[str, Callable[..., Any]] = {
    **{kind: partial(activation, kind) for kind in ACTIVATIONS},
    **{kind: partial(dropout, kind) for kind in ("dropout", "dropout2d")},
    **{call.__name__: call for call in (leaky_relu, gelu, clamp, hardtanh, neg, rsub)},
    **dict.fromkeys(["add", "radd", "iadd"], add),
    **dict.fromkeys(["sub", "isub", "subtract"], sub),
    **dict.fromkeys(["mul", "rmul", "imul", "multiply"], mul),
    **dict.fromkeys(["div", "idiv", "truediv", "itruediv", "divide", "true_divide"], div),
    **dict.fromkeys(["cat", "concat", "concatenate"], cat),
}
