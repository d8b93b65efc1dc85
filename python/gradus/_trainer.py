"""What the commands train, predict and average do."""

import dataclasses
import itertools
import json
import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gradus import _core
from gradus._arrays import Array, ArrayLike, as_array, error, f32, plain_type_errors
from gradus._exit import computing
from gradus._graph import Graph
from gradus._pictures import is_pillow, upright
from gradus._requests import Examples, PathLike, flattened, images_of, paths, request, take_arrays
from gradus._tensor import Tensor
from gradus.nn import Scope

ModelFunction = Callable[[Scope, Tensor, int], Tensor]


@dataclasses.dataclass(frozen=True)
class Epoch:
    """The means over an epoch. Accuracies are from 0 to 1, and a metric that was not measured is None."""

    epoch: int
    step: int
    loss: float | None
    accuracy: float | None
    val_loss: float | None
    val_accuracy: float | None
    val_mean_average_precision: float | None = None


def traced(function: ModelFunction) -> tuple[str, Callable[[_core.Scope, _core.Value, int], _core.Value]]:
    def build(scope: _core.Scope, images: _core.Value, classes: int) -> _core.Value:
        with Graph() as graph:
            graph._native = scope.graph()
            logits = function(Scope._of(graph, scope), Tensor(graph, images), classes)
        if not isinstance(logits, Tensor) or logits.graph is not graph:
            raise error("model", f"returns {logits!r:.80}", "return the logits, computed from the images")
        return logits._native

    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return re.sub(r"\W", "", name)[:40], build


def train(
    source: PathLike | Examples | None = None,
    /,
    *,
    model: str | ModelFunction | Mapping[str, object] | None = None,
    validation: Examples | None = None,
    config: PathLike | Sequence[PathLike] = (),
    on_epoch: Callable[[Epoch], object] | None = None,
    **settings: object,
) -> Path:
    """Does what `gradus train` does, and returns the run's folder. The same call resumes its run.

    source: a path, a data set's name, a DataFrame, a pair (images, labels), or a sequence of (image, label).
    validation: more examples in memory, for a source that is in memory.
    model: a name, a function (scope, images, classes) that returns logits, or the section of settings.
    on_epoch: called after each epoch's checkpoint. If it raises, or on Ctrl-C, the run is saved first.
    settings: such as batch_size=32, or optimizer={"name": "adamw"}. They override the files in `config`."""
    if on_epoch is not None and not callable(on_epoch):
        raise TypeError(f"on_epoch must be a function, but is {on_epoch!r:.80}")
    given = flattened(settings, model=model, **{"data.source": source})
    arrays = take_arrays(given, validation)
    function = traced(given.pop("model.name")) if callable(given.get("model.name")) else None

    def report(epoch: int, step: int, text: str) -> None:
        metrics = json.loads(text)
        if on_epoch is not None:
            on_epoch(
                Epoch(epoch, step, *(metrics.get(field.name) for field in dataclasses.fields(Epoch)[2:]))
            )

    with computing():
        return _core.train(request(config, given), arrays, function, report)


class Model:
    """Trained weights with their preprocessing, as `load` gives them."""

    def __init__(self, native: _core.Predictor) -> None:
        self._native, self._lock = native, threading.Lock()

    @property
    def classes(self) -> list[str]:
        return self._native.classes()

    @property
    def thresholds(self) -> Array | None:
        """With several labels, the probability from which each counts as present."""
        return np.array(self._native.thresholds()) if self._native.thresholds() else None

    def predict(self, images: PathLike | Sequence[PathLike] | ArrayLike) -> Array:
        """The probabilities [images, classes], for one or more picture files or images as arrays."""
        with self._lock, computing():
            if isinstance(images, list | tuple) and not images:
                return np.empty((0, len(self.classes)), f32)
            first: Any = images[0] if isinstance(images, list | tuple) else images
            if isinstance(first, str | os.PathLike):
                files = paths(images)  # type: ignore[arg-type]
                if folder := next(filter(os.path.isdir, files), None):
                    raise error(
                        folder, "is a folder", "give its pictures, in the order that the result shall have"
                    )
                return self._native.predict_files(files)
            if not isinstance(images, list | tuple) or np.ndim(first) < 2:
                return self._predict_array(self._pixels(images))
            # Bytes that were stacked with floats would not be divided by 255.
            alike = itertools.groupby(map(self._pixels, images), lambda image: (image.shape, image.dtype))
            return np.concatenate([self._predict_array(np.stack(list(some))) for _, some in alike])

    def _pixels(self, given: Any) -> Array:
        """The array of a Pillow image may hold a palette's indices, CMYK or alpha."""
        if not is_pillow(given):
            return as_array(given)
        given = upright(given)
        if given.mode.startswith("I;16") or (given.mode in ("I", "F") and self._native.pixel_range()):
            low, high = self._native.pixel_range() or (0, 65535)
            grey = np.clip((np.nan_to_num(np.asarray(given, f32), nan=low) - low) / (high - low), 0, 1)
            return grey[..., None].repeat(self._native.channels(), 2)
        if given.mode in ("I", "F"):
            return np.asarray(given)
        rgba = given.convert("RGBA")
        on_white = rgba.point(lambda _: 255)
        on_white.alpha_composite(rgba)
        return np.asarray(on_white.convert("L" if self._native.channels() == 1 else "RGB"))

    def _predict_array(self, array: Array) -> Array:
        is_one = array.ndim == 2 or (
            array.ndim == 3 and (self._native.channels() > 1 or array.shape[2] in (1, 3))
        )
        return self._native.predict_array(images_of("images", array[None] if is_one else array))


def load(path: PathLike, /, *, use: str = "result", **settings: object) -> Model:
    """From a run's folder, a checkpoint or an export. `use` is result, last, best, ema or averaged."""
    with computing():
        return Model(_core.Predictor(os.path.expanduser(path), use, request((), flattened(settings))))


def average(
    inputs: PathLike | Sequence[PathLike],
    /,
    *,
    last: int | None = None,
    best: int | None = None,
    ignore: str | Sequence[str] = (),
    output: PathLike | None = None,
    recompute_norm: bool = False,
    batches: int | None = None,
    **settings: object,
) -> Path:
    """Does what `gradus average` does, for a run's folder or for files, and returns the file that it wrote.

    `batches` and the settings serve `recompute_norm`. A run on arrays needs them again, in `data`."""
    if (settings or batches is not None) and not recompute_norm:
        raise error(
            "arguments",
            f"{next(iter(settings), 'batches')} is not expected here",
            "set recompute_norm, or leave it out",
        )
    if batches is not None and batches < 1:
        raise error("batches", f"{batches} is not allowed", "give a whole number from 1")
    given = flattened(settings)
    arrays = take_arrays(given, given.pop("validation", None))
    patterns = [ignore] if isinstance(ignore, str) else list(ignore)
    target = None if output is None else os.fspath(output)
    recomputing = request((), given) if recompute_norm else None
    with computing(), plain_type_errors():
        written = _core.average(
            paths(inputs), last, best, patterns, target, recomputing, arrays, batches or 2**62
        )
    return written.absolute()
