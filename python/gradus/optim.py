"""Optimizers, with the equations of PyTorch and optax. A rate that changes is a placeholder."""

from collections.abc import Callable, Iterable, Sequence

from gradus import _core
from gradus._arrays import error, plain_type_errors
from gradus._tensor import Operation, Tensor, Variable, grad, group
from gradus.nn import Scope

__all__ = ["Optimizer", "adam", "adamw", "sgd"]


class Optimizer:
    """Extends a graph by the steps that train it. Its state is variables of that graph."""

    def __init__(
        self,
        make: Callable[..., _core.Transform],
        learning_rate: Tensor | float,
        clip_norm: float | None,
        *options: object,
    ) -> None:
        self._learning_rate = learning_rate  # Keeps its graph alive.
        with plain_type_errors():
            rule = make(
                learning_rate._native if isinstance(learning_rate, Tensor) else learning_rate, *options
            )
        self._native = (
            rule if clip_norm is None else _core.chain([_core.clip_by_global_norm(clip_norm), rule])
        )

    def apply(self, gradients: Iterable[tuple[Variable, Tensor]]) -> Operation:
        """One step, from pairs of a parameter and its gradient."""
        pairs = list(gradients)
        if not pairs:
            raise error("Optimizer", "there is nothing to train", "make variables of f32, or layers")
        if not all(isinstance(parameter, Variable) for parameter, _ in pairs):
            raise TypeError("an optimizer takes pairs of a Variable and its gradient")
        graph = pairs[0][0].graph
        with graph._growing():
            if self._native not in graph._optimizers:
                graph._optimizers.append(self._native)
            number = graph._optimizers.index(self._native)
            return Operation(graph, self._native.apply([(p._native, g._native) for p, g in pairs], number))

    def minimize(self, loss: Tensor, over: Scope | Sequence[Variable] | None = None) -> Operation:
        """One step down the loss: of some variables, of a scope's parameters, or by default of all that it
        depends on. It also moves the running statistics of that scope, or by default of the loss's layers."""
        graph = loss.graph
        if isinstance(over, Scope):
            return group(self.minimize(loss, over.parameters()), over.effect())
        if over is not None:
            return self.apply(zip(over, grad(loss, over), strict=True))
        with graph._growing():
            # Scopes may share variables, and then the newest counts.
            trained = {
                v.name(): v for v in [*graph._trainable, *(p for s in graph._scopes for p in s.parameters())]
            }
            used = _core.variables_behind(loss._native, list(trained.values()))
            moved = {
                change.variable.name(): change
                for scope in graph._scopes
                for change in _core.statistics_behind(loss._native, scope)
            }
        step = self.minimize(loss, [Variable._of(graph, native) for native in used])
        return group(step, Operation(graph, moved.values()))


def sgd(
    learning_rate: Tensor | float,
    momentum: float = 0,
    *,
    nesterov: bool = False,
    weight_decay: float = 0,
    clip_norm: float | None = None,
) -> Optimizer:
    return Optimizer(_core.sgd, learning_rate, clip_norm, momentum, nesterov, weight_decay)


def adam(
    learning_rate: Tensor | float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    *,
    weight_decay: float = 0,
    clip_norm: float | None = None,
) -> Optimizer:
    """Adds the weight decay to the gradient."""
    return Optimizer(_core.adam, learning_rate, clip_norm, beta1, beta2, epsilon, weight_decay)


def adamw(
    learning_rate: Tensor | float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    *,
    weight_decay: float = 0,
    clip_norm: float | None = None,
) -> Optimizer:
    """Adds the weight decay to the update."""
    return Optimizer(_core.adamw, learning_rate, clip_norm, beta1, beta2, epsilon, weight_decay)
