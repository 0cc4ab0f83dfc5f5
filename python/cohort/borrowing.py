"""Lends a model for tracing, and gives it back as it was."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .errors import UnsupportedModel

BatchNorm = nn.modules.batchnorm._BatchNorm


@contextmanager
def keeping_random_state() -> Iterator[None]:
    """Of PyTorch, Python and NumPy, all of which models and loaders draw from."""
    numpy = sys.modules.get("numpy")
    python_state, numpy_state = random.getstate(), numpy and numpy.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python_state)
        if numpy:
            numpy.random.set_state(numpy_state)


def widened(tensor: Tensor) -> Tensor:
    """A copy on the CPU, in float32 if it had fewer bits."""
    is_half = tensor.dtype in (torch.float16, torch.bfloat16)
    copy = tensor.detach().to("cpu", torch.float32 if is_half else tensor.dtype, copy=True)
    return nn.Parameter(copy, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else copy


@contextmanager
def borrowed(model: nn.Module) -> Iterator[None]:
    """Gives each module attributes that it may change, with copies of its tensors on the CPU.

    A deepcopy would fail on loggers and process groups, and leave lambdas calling the original.
    """
    copies: dict[int, Tensor] = {}

    def lent(item: Any) -> Any:
        if isinstance(item, Tensor) and id(item) not in copies:
            copies[id(item)] = widened(item)
        return copies.get(id(item), item)

    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise UnsupportedModel("Cohort cannot follow TorchScript; give it the model unscripted")
    originals = [(vars(module), dict(vars(module))) for module in model.modules()]
    try:
        with keeping_random_state(), torch.inference_mode(False), torch.no_grad():
            for module in model.modules():
                attributes = vars(module)
                attributes.update({key: lent(item) for key, item in attributes.items()})
                for key in ("_parameters", "_buffers"):
                    attributes[key] = {name: lent(item) for name, item in attributes[key].items()}
                attributes["_compiled_call_impl"] = None
                if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
                    attributes["forward"] = module.module
                elif "_orig_mod" in module._modules:  # from torch.compile
                    attributes["forward"] = module._modules["_orig_mod"]
            with torch.autocast("cpu", enabled=False):
                yield
    finally:
        for attributes, original in originals:
            attributes.clear()
            attributes.update(original)


def as_batch_norm(module: Any, x: Tensor) -> Tensor:
    statistics = module.running_mean, module.running_var
    eps = getattr(module, "eps", 1e-5)
    x = functional.batch_norm(x, *statistics, module.weight, module.bias, eps=eps)
    for child in module.children():  # timm's has an activation
        x = child(x)
    return x


def as_layer_norm(module: Any, x: Tensor) -> Tensor:
    x = functional.layer_norm(
        x.permute(0, 2, 3, 1), module.weight.shape, module.weight, module.bias, module.eps
    )
    return x.permute(0, 3, 1, 2)


def is_frozen_norm(module: nn.Module) -> bool:
    return "FrozenBatchNorm" in type(module).__name__


def simplify(model: nn.Module) -> None:
    """Makes a borrowed model's hand-written norms call one function in place of their sums."""
    for module in model.modules():
        kind, attributes = type(module).__name__, vars(module)
        if is_frozen_norm(module):
            attributes["forward"] = partial(as_batch_norm, module)
            for role in ("weight", "bias"):
                if role in module._buffers:
                    setattr(module, role, nn.Parameter(getattr(module, role), False))
        elif kind.endswith("LayerNorm") and attributes.get("data_format") == "channels_first":
            attributes["forward"] = partial(as_layer_norm, module)
