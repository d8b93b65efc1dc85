"""What a graph holds: tensors, variables, and operations that change variables."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import EllipsisType
from typing import Any, NoReturn, Self, overload

import numpy as np
import numpy.typing as npt

from gradus import _core
from gradus._arrays import ArrayLike, error, f32, i32, numbers, sizes
from gradus._exit import computing
from gradus._graph import Graph, Runner, defaults, get_default_graph

Index = int | slice | EllipsisType | None


def graph_of(operands: Iterable[object]) -> Graph:
    return next((x.graph for x in operands if isinstance(x, Tensor)), None) or get_default_graph()


def refuse_bools(place: str, operands: Iterable[object]) -> None:
    if any(isinstance(x, bool) for x in operands):
        raise error(
            place, "got True or False, which `==` and `!=` give for tensors", "compare with gradus.equal"
        )


def apply(function: Callable[..., _core.Value], operands: Sequence[TensorLike], *options: object) -> Tensor:
    """Adds function(*operands, *options) to their graph. Arrays take the type of the last tensor."""
    graph = graph_of(operands)
    dtype = next((x.dtype for x in reversed(operands) if isinstance(x, Tensor)), f32)
    place = function.__name__
    refuse_bools(place, operands)
    with graph._growing():
        values = [
            x._native if isinstance(x, Tensor) else _core.constant(graph._native, numbers(place, x, dtype))
            for x in operands
        ]
        return Tensor(graph, function(*values, *options))


def primitive(name: str) -> Callable[[_core.Value], _core.Value]:
    """An element-wise function, by the name of its OpDef."""

    def native(x: _core.Value) -> _core.Value:
        return _core.unary(x, name)

    native.__name__ = name
    return native


def session_for(place: str, session: Runner | None) -> Runner:
    if session is None and not defaults.sessions:
        raise error(
            place, "there is no default session", "call it in `with gradus.Session():`, or pass a session"
        )
    return session or defaults.sessions[-1]


class Tensor:
    """The result of an operation. It holds no numbers: a session computes them."""

    __array_ufunc__ = None  # So `array * tensor` comes to __rmul__.

    def __init__(self, graph: Graph, native: _core.Value) -> None:
        self._graph, self._native = graph, native

    @property
    def graph(self) -> Graph:
        return self._graph

    @property
    def shape(self) -> tuple[int | None, ...]:
        """None is the batch, which each run takes from its feeds."""
        return tuple(None if size == _core.BATCH else size for size in self._native.shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return f32 if self._native.dtype() == _core.DType.f32 else i32

    @property
    def name(self) -> str | None:
        return self._native.name() or None

    @property
    def device(self) -> str | None:
        return self._native.device() or None

    def named(self, name: str) -> Self:
        """Names it for errors and TensorBoard. A name that is taken gets a number."""
        with self._graph._growing():
            self._native.named(self._graph._free_name(name))
        return self

    def eval(self, feed_dict: Feeds | None = None, session: Runner | None = None) -> Any:
        """Its numbers, from the default session unless one is given."""
        return session_for("eval", session).run(self, feed_dict)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {f'{self.name!r} ' if self.name else ''}{self._native.describe()}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a tensor has no value while the graph is built; use gradus.where, or eval()")

    def __array__(self, *wishes: object, **named: object) -> NoReturn:
        raise TypeError("a tensor has no value while the graph is built; use eval()")

    def __iter__(self) -> Iterator[Tensor]:
        if not self.shape or self.shape[0] is None:
            raise TypeError(f"{self} has no fixed number of rows")
        return (self[row] for row in range(self.shape[0]))

    def __add__(self, other: TensorLike) -> Tensor:
        return apply(_core.add, [self, other])

    def __radd__(self, other: TensorLike) -> Tensor:
        return apply(_core.add, [other, self])

    def __sub__(self, other: TensorLike) -> Tensor:
        return apply(_core.subtract, [self, other])

    def __rsub__(self, other: TensorLike) -> Tensor:
        return apply(_core.subtract, [other, self])

    def __mul__(self, other: TensorLike) -> Tensor:
        return apply(_core.multiply, [self, other])

    def __rmul__(self, other: TensorLike) -> Tensor:
        return apply(_core.multiply, [other, self])

    def __truediv__(self, other: TensorLike) -> Tensor:
        return apply(_core.divide, [self, other])

    def __rtruediv__(self, other: TensorLike) -> Tensor:
        return apply(_core.divide, [other, self])

    def __matmul__(self, other: TensorLike) -> Tensor:
        return apply(_core.matmul, [self, other])

    def __rmatmul__(self, other: TensorLike) -> Tensor:
        return apply(_core.matmul, [other, self])

    def __lt__(self, other: TensorLike) -> Tensor:
        return apply(_core.less, [self, other])

    def __gt__(self, other: TensorLike) -> Tensor:
        return apply(_core.greater, [self, other])

    def __le__(self, other: TensorLike) -> Tensor:
        return (self < other) + apply(_core.equal, [self, other])

    def __ge__(self, other: TensorLike) -> Tensor:
        return (self > other) + apply(_core.equal, [self, other])

    def __neg__(self) -> Tensor:
        return apply(_core.negative, [self])

    def __abs__(self) -> Tensor:
        return apply(primitive("abs"), [self])

    def __pow__(self, power: float) -> Tensor:
        """A power that is not whole needs a base above zero."""
        if power == 0.5:
            return apply(primitive("sqrt"), [self])
        if power != int(power):
            return apply(primitive("exp"), [apply(primitive("log"), [self]) * power])
        if power < 0:
            return 1 / self**-power
        if power < 2:
            return self if power == 1 else apply(_core.ones_like, [self])
        even = (self * self) ** (power // 2)
        return even * self if power % 2 else even

    def __getitem__(self, key: Index | tuple[Index, ...]) -> Tensor:
        """NumPy's basic indexing. The batch's axis must stay whole."""
        parts = list(key) if isinstance(key, tuple) else [key]
        if any(isinstance(part, Tensor | np.ndarray | list | bool) for part in parts):
            raise TypeError("a tensor is indexed by whole numbers, slices, ... and None")
        left = len(self.shape) - sum(part is not None and part is not ... for part in parts)
        if left < 0 or parts.count(...) > 1:
            raise IndexError(f"{key!r} does not fit {self}")
        at = parts.index(...) if ... in parts else len(parts)
        parts[at : at + 1] = [slice(None)] * left

        bounds: list[list[int | None]] = []
        for part in (part for part in parts if part is not None):
            if isinstance(part, slice):
                bounds.append([part.start, part.stop, part.step])
                continue
            index, size = operator.index(part), self.shape[len(bounds)]  # type: ignore[arg-type]
            if size is not None and not -size <= index < size:
                raise IndexError(f"axis {len(bounds)} of {self} has no index {index}")
            bounds.append([index, index + 1 or None, 1])
        cut = apply(_core.slice, [self], bounds)
        kept = iter(cut.shape)
        shape = [1 if part is None else next(kept) for part in parts]
        shape = [
            size for size, part in zip(shape, parts, strict=True) if part is None or isinstance(part, slice)
        ]
        return apply(_core.reshape, [cut], sizes(shape))


TensorLike = Tensor | ArrayLike
Feeds = Mapping[Tensor, ArrayLike] | Mapping[str, ArrayLike]


class Operation:
    """Changes to variables, which land together when a run ends."""

    def __init__(
        self,
        graph: Graph,
        assignments: Iterable[_core.Assignment] = (),
        initialized: Iterable[_core.Variable] = (),
    ) -> None:
        self._graph, self._assignments, self._initialized = graph, list(assignments), list(initialized)

    @property
    def graph(self) -> Graph:
        return self._graph

    def run(self, feed_dict: Feeds | None = None, session: Runner | None = None) -> None:
        session_for("run", session).run(self, feed_dict)


class Variable(Tensor):
    """A tensor that a session keeps from run to run. It takes its first value when it is first used."""

    _native: _core.Variable

    def __init__(
        self,
        initial_value: TensorLike,
        *,
        name: str | None = None,
        dtype: npt.DTypeLike | None = None,
        trainable: bool = True,
    ) -> None:
        graph = graph_of([initial_value])
        with graph._growing():
            if isinstance(initial_value, Tensor):
                with computing():
                    [initial_value] = _core.Session(graph._native, "cpu", 1).run(
                        [], [initial_value._native], []
                    )
            first = numbers("Variable", initial_value, dtype)
            super().__init__(graph, graph._native.variable(graph._free_name(name or "variable"), first))
            if trainable and self.dtype == f32:
                graph._trainable.append(self._native)

    @classmethod
    def _of(cls, graph: Graph, native: _core.Variable) -> Variable:
        variable = cls.__new__(cls)
        Tensor.__init__(variable, graph, native)
        return variable

    @property
    def initializer(self) -> Operation:
        """Gives it its first value again."""
        return Operation(self.graph, initialized=[self._native])

    def assign(self, value: TensorLike) -> Operation:
        with self.graph._growing():
            if not isinstance(value, Tensor):
                value = Tensor(
                    self.graph, _core.constant(self.graph._native, numbers("assign", value, self.dtype))
                )
            return Operation(self.graph, _core.assign(self._native, value._native))

    def assign_add(self, value: TensorLike) -> Operation:
        return self.assign(self + value)

    def assign_sub(self, value: TensorLike) -> Operation:
        return self.assign(self - value)


def group(*operations: Operation) -> Operation:
    """One operation that does them all."""
    graph = operations[0].graph if operations else get_default_graph()
    if any(one.graph is not graph for one in operations):
        raise error("group", "the operations belong to different graphs", "make them in one")
    return Operation(
        graph,
        (assignment for one in operations for assignment in one._assignments),
        (variable for one in operations for variable in one._initialized),
    )


def global_variables_initializer() -> Operation:
    """Gives each variable that the default graph has by now its first value again, an optimizer's too."""
    graph = get_default_graph()
    with graph._lock:
        return Operation(graph, initialized=graph._native.variables())


@overload
def grad(y: Tensor, x: Tensor) -> Tensor: ...
@overload
def grad(y: Tensor, x: Sequence[Tensor]) -> list[Tensor]: ...
def grad(y: Tensor, x: Tensor | Sequence[Tensor]) -> Tensor | list[Tensor]:
    """The gradient of the scalar y with respect to x, or to each x: zeros where y does not depend on it."""
    if isinstance(x, Tensor):
        return grad(y, [x])[0]
    with y.graph._growing():
        return [Tensor(y.graph, value) for value in _core.grad(y._native, [one._native for one in x])]
