"""Graphs, and which graph and device new operations go to."""

import contextlib
import itertools
import threading
from collections.abc import Iterator
from typing import Any, Protocol, Self

from gradus import _core
from gradus._arrays import error, plain_type_errors


class Runner(Protocol):
    """What tensors and operations need of a session, whose module imports theirs."""

    def run(self, fetches: Any, feed_dict: Any = None) -> Any: ...


class Graph:
    """A description of a computation. In a `with` block it is the default graph.

    The seed decides all initial weights and random numbers."""

    def __init__(self, seed: int = 0) -> None:
        with plain_type_errors():
            self._native = _core.Graph(seed)
        # A run reads the graph without the GIL.
        self._lock = threading.RLock()
        self._trainable: list[_core.Variable] = []
        self._scopes: list[_core.Scope] = []
        self._optimizers: list[_core.Transform] = []

    def __enter__(self) -> Self:
        defaults.graphs.append(self)
        return self

    def __exit__(self, *raised: object) -> None:
        forget(defaults.graphs, self)

    def as_default(self) -> Self:
        return self

    @contextlib.contextmanager
    def _growing(self) -> Iterator[None]:
        with self._lock, plain_type_errors(), contextlib.closing(_core.DeviceScope()) as scope:
            if defaults.devices:
                scope.open(self._native, defaults.devices[-1])
            try:
                yield
            except _core.Error as raised:
                if self is _outermost and "is asked for again" in str(raised):
                    raised.add_note(
                        "  To build a model anew, as in a notebook, call gradus.reset_default_graph() first."
                    )
                raise

    def _free_name(self, name: str) -> str:
        numbered = (f"{name}_{number}" for number in itertools.count(1))
        return next(free for free in itertools.chain([name], numbered) if self._native.find(free) is None)


class Defaults(threading.local):
    """The `with` blocks that a thread is in, the innermost last."""

    def __init__(self) -> None:
        self.graphs: list[Graph] = []
        self.sessions: list[Runner] = []
        self.devices: list[str] = []


defaults = Defaults()
_outermost = Graph()


def forget(stack: "list[Graph] | list[Runner]", item: object) -> None:
    """An interactive session may be closed out of turn."""
    places = [place for place, other in enumerate(stack) if other is item]
    if places:
        del stack[places[-1]]


def get_default_graph() -> Graph:
    """That of the innermost `with` block, or else the one that all threads share."""
    return defaults.graphs[-1] if defaults.graphs else _outermost


def reset_default_graph(seed: int = 0) -> None:
    """Starts a new default graph. Tensors and sessions of the old one stay as they are."""
    global _outermost
    if defaults.graphs:
        raise error(
            "reset_default_graph", "is called inside a graph's or a session's block", "call it outside"
        )
    _outermost = Graph(seed)


def device_name(name: str) -> str:
    """From any of TensorFlow's spellings, such as /gpu:0 or /device:CPU:0."""
    plain = name.lower().removeprefix("/").removeprefix("device:")
    return "cpu" if plain == "cpu:0" else plain


@contextlib.contextmanager
def device(name: str | None) -> Iterator[None]:
    """What is made in the block belongs to "cpu", "gpu", "gpu:N", "xla" or "reference"; with None, to the
    session's own device."""
    defaults.devices.append(device_name(name or ""))
    try:
        with Graph()._growing():  # Checks the name.
            pass
        yield
    finally:
        defaults.devices.pop()
