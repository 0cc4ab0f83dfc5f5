"""Translates the calls that have tensors: convolutions, linear layers and norms.

Here and in the other files of calls, a function takes the graph and then PyTorch's own arguments,
under PyTorch's names.
"""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .graph import Graph, Settings, Value, Weight, pair, require, unless_default, written

Size = int | Sequence[int]


def with_tensors(graph: Graph, result: Value, **tensors: Weight | Tensor | None) -> Value:
    """Names the layer after its tensors, which must be NAME.weight, NAME.bias and so on."""
    layer = result.layer
    for role, tensor in tensors.items():
        if tensor is None:
            continue
        if isinstance(tensor, Weight):
            require(tensor.view.shape == tensor.parameter.shape, f"its {role} is reshaped")
            name = tensor.name
        else:
            require(role.startswith("running"), f"its {role} is not a parameter")
            name = graph.names.get(id(tensor), "a tensor outside the state dict")
        layer.name = layer.name or name.rpartition(".")[0]
        wanted = f"{layer.name or 'MODULE'}.{role}"
        require(name == wanted, f"its {role} is {name}, where Cohort needs the name {wanted}")
        layer.tensors.append(name)
    return result


def filter_settings(
    graph: Graph, weight: Weight, bias: Weight | None, stride: Size, dilation: Size, groups: int
) -> Settings:
    require(isinstance(weight, Weight), "its weight is not a parameter")
    return {
        "out_channels": graph.result.shape[1],
        "kernel_size": written(weight.view.shape[2:]),
        **unless_default(
            stride=(written(stride), 1),
            dilation=(written(dilation), 1),
            groups=(groups, 1),
            bias=(bias is not None, True),
        ),
    }


def same_padding(length: int, kernel: int, stride: int, dilation: int) -> list[int]:
    total = max((length - 1) // stride * stride + (kernel - 1) * dilation + 1 - length, 0)
    return [total // 2, total - total // 2]


def conv2d(
    graph: Graph,
    input: Value,
    weight: Weight,
    bias: Weight | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Value:
    settings = filter_settings(graph, weight, bias, stride, dilation, groups)
    require(input.has_axes("NCHW"), "its input is not arranged as N×C×H×W")
    paddings = [{"same": "same", "valid": 0}[padding] if type(padding) is str else written(padding)]
    before = input.layer.spellings[-1]
    zeros = before["padding"] if before["kind"] == "pad" and "stride" not in before else []
    if paddings == [0] and len(zeros) == 4 and min(zeros) >= 0:
        # F.pad becomes part of the convolution. timm's Conv2dSame works it out from the size.
        input = Value(input.layer.inputs[0], "NCHW")
        sides = input.layer.shape.size, weight.view.shape[2:], pair(stride), pair(dilation)
        vertical, horizontal = map(same_padding, *sides)
        paddings = [zeros, "same"] if zeros == horizontal + vertical else [zeros]
    spellings = [settings | unless_default(padding=(one, 0)) for one in paddings]
    return with_tensors(graph, graph.spatial("conv", input, *spellings), weight=weight, bias=bias)


def conv_transpose2d(
    graph: Graph,
    input: Value,
    weight: Weight,
    bias: Weight | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Value:
    settings = filter_settings(graph, weight, bias, stride, dilation, groups) | unless_default(
        padding=(written(padding), 0), output_padding=(written(output_padding), 0)
    )
    result = graph.spatial("conv_transpose", input, settings)
    return with_tensors(graph, result, weight=weight, bias=bias)


def linear(graph: Graph, input: Value, weight: Weight, bias: Weight | None = None) -> Value:
    require(input.is_channels(-1), "its input is neither channels nor a flattened N×C×H×W map")
    shape = input.layer.shape._replace(channels=graph.result.shape[-1])
    settings = {"out_features": shape.channels} | unless_default(bias=(bias is not None, True))
    result = Value(graph.add("linear", [input.layer], shape, settings), [*input.axes[:-1], "C"])
    return with_tensors(graph, result, weight=weight, bias=bias)


def norm(
    graph: Graph, x: Value, weight: Weight | None, bias: Weight | None, eps: float, **settings: Any
) -> Value:
    require(x.axes[0] == "N" and x.is_channels(1), "its input is not arranged as N×C×…")
    require((weight is None) == (bias is None), "it has only one of weight and bias")
    settings |= unless_default(eps=(eps, 1e-5), affine=(weight is not None, True))
    return with_tensors(graph, graph.elementwise("norm", x, **settings), weight=weight, bias=bias)


def batch_norm(
    graph: Graph,
    input: Value,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Weight | None = None,
    bias: Weight | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Value:
    require(graph.training or not training, "it uses each batch's statistics in evaluation too")
    settings = unless_default(momentum=(momentum, 0.1))
    result = norm(graph, input, weight, bias, eps, type="batch", **settings)
    return with_tensors(graph, result, running_mean=running_mean, running_var=running_var)


def group_norm(
    graph: Graph,
    input: Value,
    num_groups: int,
    weight: Weight | None = None,
    bias: Weight | None = None,
    eps: float = 1e-5,
) -> Value:
    return norm(graph, input, weight, bias, eps, type="group", num_groups=num_groups)


def instance_norm(
    graph: Graph,
    input: Value,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Weight | None = None,
    bias: Weight | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Value:
    require(running_mean is None, "it tracks running statistics")
    return norm(graph, input, weight, bias, eps, type="instance")


def layer_norm(
    graph: Graph,
    input: Value,
    normalized_shape: Sequence[int],
    weight: Weight | None = None,
    bias: Weight | None = None,
    eps: float = 1e-5,
) -> Value:
    require(len(normalized_shape) == 1 and input.is_channels(-1), "it is not over channels alone")
    require(weight is not None, "it has no weight")
    settings = unless_default(eps=(eps, 1e-5), bias=(bias is not None, True))
    result = graph.elementwise("layer_norm", input, **settings)
    return with_tensors(graph, result, weight=weight, bias=bias)


CALLS = {
    call.__name__: call
    for call in (
        *(conv2d, conv_transpose2d, linear),
        *(batch_norm, group_norm, instance_norm, layer_norm),
    )
}
