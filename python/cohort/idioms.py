"""Translates the layers that take several calls: stochastic depth, and the sum of a stack.

The tensors on the way mean nothing to Cohort, so they are refusals until the last call.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

from . import pointwise
from .graph import Graph, Refusal, Value, require


@dataclass
class Uniform(Refusal):
    """A number for each example, from `low` to `low` + 1."""

    low: float = 0


@dataclass
class Coins(Refusal):
    """For each example, 1 / `divisor` with the probability `keep`, and else 0."""

    keep: float
    divisor: float = 1


@dataclass
class Stack(Refusal):
    values: list[Value]
    dim: int


def drop_path(graph: Graph, x: Value, coins: Coins) -> Value:
    require(graph.training, "it also drops examples in evaluation")
    if coins.keep == 1:
        return x
    divisor, before = coins.divisor, x.layer.spellings[0]
    if divisor == 1 and before["kind"] == "normalize" and before["mean"] == [0]:
        x, divisor = Value(x.layer.inputs[0], x.axes), before["std"][0]  # x / keep * coins
    require(math.isclose(divisor, coins.keep), "its stochastic depth does not scale by 1 / (1 − p)")
    return graph.elementwise("drop_path", x, p=round(1 - coins.keep, 12))


def follow(graph: Graph, name: str, given: list[Any], message: str) -> Value | Refusal | None:
    """`given` has the call's arguments, and `message` is for a result that is put to other use."""
    if name == "stack":
        values = [x for x in given if isinstance(x, Value)]
        dim = given[-1] if isinstance(given[-1], int) else 0
        is_whole = len(values) == graph.result.shape[dim] and not any(x.expanded for x in values)
        return Stack(message, values, dim) if is_whole else None
    if name in ("rand", "bernoulli"):
        if graph.result.shape[:1] != (graph.batch_size,) or graph.result[0].numel() > 1:
            return None
        if name == "rand":
            return Uniform(message)
        return Coins(message, given[-1]) if isinstance(given[-1], float) else None
    call = pointwise.CALLS.get(name)
    match given:
        case [Uniform() as u, float(n)] | [float(n), Uniform() as u] if call is pointwise.add:
            return replace(u, low=u.low + n)
        case [Uniform() as u] if name == "floor":
            return Coins(u.message, u.low)
        case [Coins() as coins, float(n)] if call is pointwise.div:
            return replace(coins, divisor=coins.divisor * n)
        case [Value() as x, Coins() as c] | [Coins() as c, Value() as x] if call is pointwise.mul:
            return drop_path(graph, x, c)
        case [Stack() as stack, int(dim)] if name in ("sum", "mean") and dim == stack.dim:
            total = stack.values[0]
            for term in stack.values[1:]:
                total = pointwise.add(graph, total, term)
            return pointwise.div(graph, total, len(stack.values) if name == "mean" else 1)
    return None
