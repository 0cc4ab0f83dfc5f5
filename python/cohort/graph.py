"""The layers of one forward pass, and what PyTorch's tensors are in terms of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

Settings = dict[str, Any]

DROPOUTS = ("dropout", "dropout2d", "drop_path")


class Unsayable(Exception):
    """A net file cannot say this call. The text, if any, is the reason."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Unsayable(reason)


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    @property
    def size(self) -> tuple[int, int]:
        return self.height, self.width


@dataclass(eq=False)
class Layer:
    kind: str
    inputs: list["Layer"]
    shape: Shape
    # The ways to write it, best first. They agree at this input's size, and may not at another.
    spellings: list[Settings]
    place: str  # the module that made the call, for messages
    name: str = ""
    tensors: list[str] = field(default_factory=list)  # its keys in the state dict

    def before_dropout(self) -> "Layer":
        """The layer that stands in this one's place in evaluation."""
        return self.inputs[0].before_dropout() if self.kind in DROPOUTS else self

    def ancestry(self) -> set["Layer"]:
        """This layer, and all that it depends on."""
        found, waiting = {self}, [self]
        while waiting:
            news = set(waiting.pop().inputs) - found
            found |= news
            waiting += news
        return found


@dataclass
class Value:
    """A tensor that holds a layer's output, in any arrangement.

    `axes` has, for each dimension, the letters of N, C, H and W that it runs over. So a map is
    ("N", "C", "H", "W"), and after flatten(2) ("N", "C", "HW"). Letters of length 1 are left out.
    """

    layer: Layer
    axes: Sequence[str]
    expanded: bool = False  # the tensor repeats it along the dimensions that have no letter

    def __post_init__(self) -> None:
        self.axes = tuple("".join(c for c in axis if self.length(c) != 1) for axis in self.axes)

    def length(self, letters: str) -> int:
        """N counts as 0 here, since a layer does not know it."""
        return math.prod((0, *self.layer.shape)["NCHW".index(c)] for c in letters)

    def has_axes(self, axes: Sequence[str]) -> bool:
        return self.axes == Value(self.layer, axes).axes

    def is_channels(self, dim: int) -> bool:
        return self.axes[dim] == ("C" if self.layer.shape.channels > 1 else "")


@dataclass
class Weight:
    """A parameter, perhaps reshaped."""

    name: str
    parameter: Tensor
    view: Tensor


@dataclass
class Refusal:
    """A tensor that Cohort cannot compute. That is an error only if the logits depend on it."""

    message: str


class Graph:
    """What the functions that translate a call work on."""

    def __init__(self, batch: Tensor, names: dict[int, str], training: bool) -> None:
        self.batch_size = len(batch)
        self.names = names  # of the state dict's tensors, by their id
        self.training = training
        self.layers = [
            Layer("input", [], Shape(*batch.shape[1:]), [{"kind": "input"}], "", "input")
        ]
        self.measured: list[Layer] = []  # those whose shape the model has read, the latest first
        self.place = ""  # these two are of the call that is being translated
        self.result: Any = None

    def add(self, kind: str, inputs: list[Layer], shape: Shape, *spellings: Settings) -> Layer:
        written = [{"kind": kind, **settings} for settings in spellings or [{}]]
        self.layers.append(Layer(kind, inputs, shape, written, self.place))
        return self.layers[-1]

    def elementwise(self, kind: str, x: Value, **settings: Any) -> Value:
        return Value(self.add(kind, [x.layer], x.layer.shape, settings), x.axes)

    def spatial(self, kind: str, x: Value, *spellings: Settings) -> Value:
        """A layer from one N×C×H×W tensor to another."""
        require(x.has_axes("NCHW"), "its input is not arranged as N×C×H×W")
        return Value(self.add(kind, [x.layer], Shape(*self.result.shape[1:]), *spellings), "NCHW")

    def note_measured(self, layer: Layer) -> None:
        layer = layer.before_dropout()
        self.measured = [layer, *(other for other in self.measured if other is not layer)]


def likes(layers: list[Layer], shape: Shape, **settings: Any) -> list[Settings]:
    """A spelling for each of the layers from which the model may have taken this size."""
    return [{**settings, "like": layer} for layer in layers if layer.shape.size == shape.size]


def pair(size: int | Sequence[int]) -> tuple[int, int]:
    return (size[0], size[-1]) if isinstance(size, Sequence) else (size, size)


def written(size: Any) -> Any:
    """A size as net files have it: one number if both sides are alike."""
    height, width = pair(size)
    return height if height == width else [height, width]


def unless_default(**settings: tuple[Any, Any]) -> Settings:
    """Takes a value and its default for each setting."""
    return {key: value for key, (value, default) in settings.items() if value != default}
