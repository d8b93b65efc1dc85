"""Curves, histograms and graphs for TensorBoard."""

import operator
import os
from typing import Self, SupportsFloat

from gradus import _core
from gradus._arrays import ArrayLike, error, f32, numbers
from gradus._graph import Graph


class EventWriter:
    """Adds an event file to a folder, for `tensorboard --logdir`, and writes the graph if one is given."""

    def __init__(self, folder: str | os.PathLike[str], graph: Graph | None = None) -> None:
        self._native: _core.EventWriter | None = _core.EventWriter(os.path.expanduser(folder))
        if graph is not None:
            self.graph(graph)

    def _open(self) -> _core.EventWriter:
        if self._native is None:
            raise error("EventWriter", "is closed", "open a new one")
        return self._native

    def scalar(self, tag: str, value: SupportsFloat, step: int) -> None:
        self._open().scalar(tag, float(value), operator.index(step))

    def histogram(self, tag: str, values: ArrayLike, step: int) -> None:
        self._open().histogram(tag, numbers("histogram", values, f32), operator.index(step))

    def graph(self, graph: Graph) -> None:
        with graph._lock:
            self._open().graph(graph._native)
        self.flush()

    def flush(self) -> None:
        self._open().flush()

    def close(self) -> None:
        if self._native is not None:
            self.flush()
        self._native = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()
