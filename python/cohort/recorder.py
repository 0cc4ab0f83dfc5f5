"""Follows a forward pass, and translates each call to PyTorch as it happens."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from . import idioms, pointwise, spatial, views, weighted
from .errors import UnsupportedModel
from .graph import Graph, Refusal, Unsayable, Value, Weight, require

CALLS: dict[str, Callable[..., Any]] = {
    **weighted.CALLS,
    **pointwise.CALLS,
    **spatial.CALLS,
    **views.CALLS,
}

# Cohort's losses take logits, so one of these at the very end is left out.
SQUASHING = ("softmax", "log_softmax", "sigmoid")
READING_VALUES = (
    *("bool", "int", "float", "index", "item", "tolist", "numpy", "array"),
    *("equal", "allclose", "is_nonzero", "contains"),
)
RANDOM = ("rand", "randn", "randint", "randperm", "bernoulli", "normal", "uniform", "random")
# These read the values of some arguments, and take only a shape or a dtype from the others.
ARGUMENTS_READ = {
    **dict.fromkeys(["to", "type_as", "expand_as", "view_as"], slice(1)),
    **dict.fromkeys(
        ["new_tensor", "new_zeros", "new_ones", "zeros_like", "ones_like"], slice(1, None)
    ),
}
BROADCASTING = (pointwise.add, pointwise.mul, pointwise.cat)


@dataclass
class Logits:
    value: Value
    tensor: Tensor


@dataclass
class Meaning:
    of: Value | Weight | Refusal
    tensor: Tensor  # held here, so that no other tensor gets its id
    version: int
    logits: Logits | None = None  # those of which it is the softmax or the sigmoid


def leaves(nest: Any) -> Iterator[Any]:
    if isinstance(nest, Mapping | list | tuple):
        for item in nest.values() if isinstance(nest, Mapping) else nest:
            yield from leaves(item)
    else:
        yield nest


def tensors_in(nest: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(nest) if isinstance(leaf, Tensor)]


def name_of(function: Any) -> str:
    """The same for F.relu, Tensor.relu_ and so on. A property goes by its own name."""
    name = getattr(function, "__name__", str(function))
    return str(function.__self__.__name__ if name == "__get__" else name).strip("_")


class Recorder(TorchFunctionMode):
    def __init__(self, graph: Graph, batch: Tensor, model: nn.Module) -> None:
        super().__init__()
        self.graph = graph
        self.places: list[str] = []  # the modules that are running, the innermost last
        self.meanings: dict[int, Meaning] = {}
        self.bind(batch, Value(graph.layers[0], "NCHW"))
        for parameter in model.parameters():
            self.bind(parameter, Weight(graph.names.get(id(parameter), "?"), parameter, parameter))

    def bind(self, tensor: Tensor, of: Value | Weight | Refusal) -> None:
        self.meanings[id(tensor)] = Meaning(of, tensor, tensor._version)

    def refusal(self, name: str, reason: object = "") -> Refusal:
        why = f": {reason}" if str(reason) else ""
        return Refusal(f"Cohort cannot compute `{name}` in {self.places[-1]}{why}")

    def meant(self, argument: Any) -> Any:
        """The argument, with its meaning in place of each tensor that is not a constant."""
        if type(argument) in (list, tuple):
            return type(argument)(map(self.meant, argument))
        meaning = self.meanings.get(id(argument))
        if meaning is None:
            return argument
        if meaning.version != argument._version and not isinstance(meaning.of, Refusal):
            place = self.places[-1] if self.places else "the output"
            return Refusal(f"{place} has a tensor that was changed in place, through a view of it")
        return meaning.of

    def translate(self, name: str, arguments: Any, keywords: dict[str, Any]) -> Any:
        given = list(leaves((arguments, keywords)))
        is_random = name.removesuffix("_like") in RANDOM
        refusal = self.refusal(name, "it is random" * is_random)
        idiom = idioms.follow(self.graph, name, given, refusal.message)
        if idiom or is_random:
            return idiom or refusal
        for one in given:
            if isinstance(one, Refusal):
                return Refusal(one.message)
        if isinstance(given[0], Weight) and CALLS.get(name) not in BROADCASTING:
            return views.weight_view(name, given[0], self.graph.result)
        if name not in CALLS:
            return refusal
        call = CALLS[name]
        if call not in BROADCASTING:
            require(isinstance(given[0], Value), "its first input does not come from the image")
            require(not given[0].expanded, "its input is expanded")
        try:
            inspect.signature(call).bind(self.graph, *arguments, **keywords)
        except TypeError as error:
            raise Unsayable(f"it {error}") from None
        return call(self.graph, *arguments, **keywords)

    def logits_behind(self, name: str, arguments: Any, keywords: dict[str, Any]) -> Logits | None:
        """What the call's result would be the probabilities of."""
        first = arguments[0] if arguments else keywords.get("input")
        meaning, value = self.meanings.get(id(first)), self.meant(first)
        if meaning and name in (*views.KEEPING, *views.RESHAPING):
            return meaning.logits
        if name not in SQUASHING or not isinstance(value, Value):
            return None
        dim = keywords.get("dim", arguments[1] if len(arguments) > 1 else None)
        if name == "sigmoid" or value.is_channels(1 if dim is None else dim):
            return Logits(value, first.clone())  # type: ignore[union-attr]
        return None

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        name = name_of(function)
        read = args[ARGUMENTS_READ[name]] if name in ARGUMENTS_READ else (args, kwargs)
        is_followed = any(id(tensor) in self.meanings for tensor in tensors_in(read))
        if not is_followed and name.removesuffix("_like") not in RANDOM:
            return function(*args, **kwargs)
        # Before the call, which may work in place.
        arguments = self.meant(tuple(args))
        keywords = {key: self.meant(argument) for key, argument in kwargs.items()}
        logits = self.logits_behind(name, args, kwargs)

        result = function(*args, **kwargs)

        results = tensors_in(args[0] if name == "setitem" else result)
        if not results:
            if name in READING_VALUES:
                reason = "the forward pass depends on a tensor's values"
                raise UnsupportedModel(self.refusal(name, reason).message)
            if name in ("shape", "size") and isinstance(arguments[0], Value):
                self.graph.note_measured(arguments[0].layer)
            return result
        self.graph.result, self.graph.place = result, self.places[-1]
        try:
            meant = self.translate(name, arguments, keywords)
        except Unsayable as reason:
            meant = self.refusal(name, reason)
        for i, tensor in enumerate(results):
            self.bind(tensor, meant[i] if isinstance(meant, list) else meant)
            self.meanings[id(tensor)].logits = logits
        return result
