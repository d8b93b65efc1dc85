"""Sessions, which hold the variables of a graph and run parts of it."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self, cast

from gradus import _core
from gradus._arrays import Array, ArrayLike, error, numbers, plain_type_errors
from gradus._exit import computing
from gradus._graph import Graph, defaults, device_name, forget, get_default_graph
from gradus._tensor import Feeds, Operation, Tensor


def map_leaves(tree: object, function: Callable[[Tensor | Operation], object]) -> Any:
    if isinstance(tree, Tensor | Operation):
        return function(tree)
    if isinstance(tree, Mapping):
        return {key: map_leaves(item, function) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        items = [map_leaves(item, function) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    raise TypeError(f"a run fetches tensors and operations, in lists, tuples and dicts, but got {tree!r:.80}")


class Session:
    """In a `with` block it and its graph are the defaults. The block's end closes it.

    `device` computes all that has no device of its own; "auto" is a GPU if one can be used. `threads` is for
    the CPU, and by default what the process may use."""

    def __init__(
        self, graph: Graph | None = None, *, device: str = "cpu", threads: int | None = None
    ) -> None:
        self._graph = graph or get_default_graph()
        if not isinstance(self._graph, Graph):
            raise TypeError(f"a session takes a Graph, but got {graph!r:.80}")
        with plain_type_errors():
            self._native = _core.Session(self._graph._native, device_name(device), threads or 0)

    @property
    def graph(self) -> Graph:
        return self._graph

    def run(self, fetches: object, feed_dict: Feeds | None = None) -> Any:
        """Computes what the fetches need, and gives their structure back with arrays for tensors and None for
        operations. Every read of a variable sees its value from before the run's assignments."""
        leaves: list[Tensor | Operation] = []
        map_leaves(fetches, leaves.append)
        values = [leaf._native for leaf in leaves if isinstance(leaf, Tensor)]
        operations = dict.fromkeys(leaf for leaf in leaves if isinstance(leaf, Operation))
        assignments = [assignment for one in operations for assignment in one._assignments]
        with self._graph._lock, computing():
            feeds = [self._feed(key, value) for key, value in (feed_dict or {}).items()]
            arrays = iter(self._native.run(feeds, values, assignments))
            for variable in (variable for one in operations for variable in one._initialized):
                self._native.initialize(variable)
        return map_leaves(fetches, lambda leaf: next(arrays)[()] if isinstance(leaf, Tensor) else None)

    def _feed(self, key: Tensor | str, value: ArrayLike) -> tuple[_core.Value, Array]:
        if isinstance(key, str):
            if (found := self._graph._native.find(key)) is None:
                raise error(
                    "feed_dict", f"the graph has nothing named {key!r}", "give a placeholder, or its name"
                )
            key = Tensor(self._graph, found)
        return key._native, numbers(f"the feed of {key}", value, key.dtype)

    def close(self) -> None:
        """Frees its memory and threads."""
        with self._graph._lock, computing():
            self._native.close()

    @contextlib.contextmanager
    def as_default(self) -> Iterator[Self]:
        """A block that leaves it open."""
        defaults.sessions.append(self)
        try:
            yield self
        finally:
            forget(defaults.sessions, self)

    def __enter__(self) -> Self:
        defaults.sessions.append(self)
        self._graph.__enter__()
        return self

    def __exit__(self, *raised: object) -> None:
        self._graph.__exit__()
        forget(defaults.sessions, self)
        self.close()


class InteractiveSession(Session):
    """The default session until it is closed. A graph that is given is the default too."""

    def __init__(
        self, graph: Graph | None = None, *, device: str = "cpu", threads: int | None = None
    ) -> None:
        super().__init__(graph, device=device, threads=threads)
        self._blocks = contextlib.ExitStack()
        defaults.sessions.append(self)
        self._blocks.callback(forget, defaults.sessions, self)
        if graph is not None:
            self._blocks.enter_context(graph)

    def close(self) -> None:
        self._blocks.close()
        super().close()


def get_default_session() -> Session | None:
    return cast(Session, defaults.sessions[-1]) if defaults.sessions else None
