"""What the commands train, check and average do."""

import dataclasses
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gradus import _core
from gradus._arrays import error, plain_type_errors
from gradus._exit import computing
from gradus._graph import Graph
from gradus._requests import Examples, PathLike, flattened, paths, request, take_arrays
from gradus._run import Epoch, Run
from gradus._tensor import Tensor
from gradus.nn import Scope

ModelFunction = Callable[[Scope, Tensor, int], Tensor]
Traced = tuple[str, Callable[[_core.Scope, _core.Value, int], _core.Value]]


def traced(function: ModelFunction) -> Traced:
    def build(scope: _core.Scope, images: _core.Value, classes: int) -> _core.Value:
        with Graph() as graph:
            graph._native = scope.graph()
            logits = function(Scope._of(graph, scope), Tensor(graph, images), classes)
        if not isinstance(logits, Tensor) or logits.graph is not graph:
            raise error("model", f"returns {logits!r:.80}", "return the logits, computed from the images")
        return logits._native

    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return re.sub(r"\W", "", name)[:40], build


def run_request(
    source: object,
    model: object,
    validation: Examples | None,
    config: PathLike | Sequence[PathLike],
    settings: Mapping[str, object],
) -> tuple[_core.Request, _core.Arrays | None, Traced | None]:
    given = flattened(settings, model=model, **{"data.source": source})
    arrays = take_arrays(given, validation)
    function = traced(given.pop("model.name")) if callable(given.get("model.name")) else None
    return request(config, given), arrays, function


def train(
    source: PathLike | Examples | None = None,
    /,
    *,
    model: str | ModelFunction | Mapping[str, object] | None = None,
    validation: Examples | None = None,
    config: PathLike | Sequence[PathLike] = (),
    on_epoch: Callable[[Epoch], object] | None = None,
    **settings: object,
) -> Run:
    """Does what `gradus train` does, and returns the run's folder. The same call resumes its run.

    source: a path, a data set's name, a DataFrame, a pair (images, labels), or a sequence of (image, label).
    validation: more examples in memory, for a source that is in memory.
    model: a name, a function (scope, images, classes) that returns logits, or the section of settings.
    on_epoch: called after each epoch's checkpoint. If it raises, or on Ctrl-C, the run is saved first.
    settings: such as batch_size=32, or optimizer={"name": "adamw"}. They override the files in `config`."""
    if on_epoch is not None and not callable(on_epoch):
        raise TypeError(f"on_epoch must be a function, but is {on_epoch!r:.80}")
    asked = run_request(source, model, validation, config, settings)

    def report(epoch: int, step: int, text: str) -> None:
        metrics = json.loads(text)
        if on_epoch is not None:
            on_epoch(
                Epoch(epoch, step, *(metrics.get(field.name) for field in dataclasses.fields(Epoch)[2:]))
            )

    with computing():
        return Run(_core.train(*asked, report))


def check(
    source: PathLike | Examples | None = None,
    /,
    *,
    model: str | ModelFunction | Mapping[str, object] | None = None,
    validation: Examples | None = None,
    config: PathLike | Sequence[PathLike] = (),
    output: PathLike | None = None,
    **settings: object,
) -> dict[str, Any]:
    """Reads every file and plans the run of `train`. Returns what `gradus check --json` prints.

    Files that cannot be read are in its `bad_files`. `output` names a PNG file for a sheet of samples."""
    if output is not None and not os.fspath(output).lower().endswith(".png"):
        raise error("output", f"{os.fspath(output)!r} is not the name of a PNG file", "end it in .png")
    with computing():
        text, sheet = _core.check(*run_request(source, model, validation, config, settings))
    if output is not None and sheet:
        Path(output).expanduser().write_bytes(sheet)
    return dict(json.loads(text))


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
