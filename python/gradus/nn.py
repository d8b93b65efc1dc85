"""Layers. Their variables have PyTorch's names: weight, bias, running_mean, running_var."""

from __future__ import annotations

from gradus import _core, init
from gradus._arrays import Shape, Size, pair, sides, sizes
from gradus._graph import Graph, get_default_graph
from gradus._tensor import Operation, Tensor, Variable, apply

__all__ = ["Scope", "attention", "batch_norm", "conv2d", "dense", "dropout", "layer_norm"]


class Scope:
    """A place in a tree of names: scope["layer2"][0] is "layer2.0".

    A variable is made when its name is first asked for, so a model that is called twice shares its weights.
    In training, dropout drops and batch norm uses the batch's statistics."""

    def __init__(self, graph: Graph | None = None, *, training: bool = False) -> None:
        self._graph = graph or get_default_graph()
        self._native = _core.Scope(self._graph._native, training)
        self._graph._scopes.append(self._native)

    @classmethod
    def _of(cls, graph: Graph, native: _core.Scope) -> Scope:
        scope = cls.__new__(cls)
        scope._graph, scope._native = graph, native
        return scope

    def __getitem__(self, name: str | int) -> Scope:
        return Scope._of(self._graph, self._native.child(str(name)))

    __iter__ = None  # Or Python would iterate by index, without end.

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def training(self) -> bool:
        return self._native.training()

    def parameter(self, name: str, shape: Shape, initializer: init.Initializer) -> Variable:
        """A variable that is trained."""
        with self._graph._growing():
            return Variable._of(self._graph, self._native.parameter(name, sizes(shape), initializer))

    def state(self, name: str, shape: Shape, initializer: init.Initializer) -> Variable:
        """A variable that is only kept."""
        with self._graph._growing():
            return Variable._of(self._graph, self._native.state(name, sizes(shape), initializer))

    def parameters(self) -> list[Variable]:
        """Those that the whole tree has so far."""
        return [Variable._of(self._graph, native) for native in self._native.parameters()]

    def effect(self) -> Operation:
        """Moves the running statistics of the whole tree."""
        with self._graph._growing():
            return Operation(self._graph, self._native.effect())


def dense(
    scope: Scope, x: Tensor, features: int, *, bias: bool = True, weight: init.Initializer | None = None
) -> Tensor:
    """From [N, inputs] to [N, features], or the same for each of [N, tokens, inputs]."""
    return apply(_core.dense_layer, [x], scope._native, features, bias, weight or init.fan_in_uniform())


def conv2d(
    scope: Scope,
    x: Tensor,
    channels: int,
    kernel: Size,
    *,
    stride: Size = 1,
    padding: Size = 0,
    dilation: Size = 1,
    groups: int = 1,
    bias: bool = False,
    weight: init.Initializer | None = None,
) -> Tensor:
    """Of images [N, H, W, C]. Padding is one number, (rows, columns) or (top, bottom, left, right)."""
    window = pair(kernel), pair(stride), sides(padding), pair(dilation)
    return apply(
        _core.conv_layer, [x], scope._native, channels, *window, groups, bias, weight or init.fan_out_normal()
    )


def batch_norm(
    scope: Scope,
    x: Tensor,
    *,
    momentum: float = 0.1,
    epsilon: float = 1e-5,
    weight: init.Initializer | None = None,
) -> Tensor:
    """Over the last axis."""
    return apply(_core.norm_layer, [x], scope._native, momentum, epsilon, weight or init.ones())


def layer_norm(scope: Scope, x: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    """Over the last axis."""
    return apply(_core.layer_norm_layer, [x], scope._native, epsilon)


def attention(scope: Scope, x: Tensor, heads: int, *, weight: init.Initializer | None = None) -> Tensor:
    """Self-attention over [N, tokens, features], between the dense layers "qkv" and "proj"."""
    return apply(_core.attention_layer, [x], scope._native, heads, weight or init.fan_in_uniform())


def dropout(scope: Scope, x: Tensor, rate: float) -> Tensor:
    """In training, zeroes each element at this rate and scales up the others. Each needs its own scope."""
    return apply(_core.dropout_layer, [x], scope._native, rate)
