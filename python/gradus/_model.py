"""What the commands predict, embed, eval and export do."""

import itertools
import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gradus import _core
from gradus._arrays import Array, ArrayLike, as_array, error, f32, plain_type_errors
from gradus._exit import computing
from gradus._pictures import is_pillow, upright
from gradus._requests import Examples, PathLike, flattened, images_of, request, take_arrays

Images = PathLike | bytes | ArrayLike | Iterable[PathLike | bytes | ArrayLike]
ENCODED = bytes | bytearray | memoryview
CHUNK = 64  # So many of a generator's images are held at a time.


def pictures_in(folder: PathLike, /) -> list[Path]:
    """The pictures under a folder, in the order of the rows that `predict` and `embed` give for it."""
    with computing():
        return _core.pictures_in(os.path.expanduser(folder))


def are_separate(images: Any) -> bool:
    """Whether it yields one picture after another, and is not itself a picture or pixels."""
    if isinstance(images, list | tuple):
        return not images or is_encoded(images[0]) or np.ndim(images[0]) >= 2
    if hasattr(images, "dtype"):  # An array, a tensor or a Series.
        return getattr(images.dtype, "kind", "") in ("O", "U", "T") and np.ndim(images) == 1
    return isinstance(images, Iterable) and not is_encoded(images) and not hasattr(images, "columns")


def is_encoded(picture: Any) -> bool:
    return isinstance(picture, str | os.PathLike | ENCODED | Mapping) or hasattr(picture, "readinto")


class Model:
    """Trained weights with their preprocessing, as `load` gives them. Threads may share one."""

    def __init__(self, path: PathLike, use: str, settings: Mapping[str, object]) -> None:
        self._path, self._use, self._settings = Path(path).expanduser().absolute(), use, settings
        self._native = _core.Predictor(self._path, use, request((), settings))
        self._lock = threading.Lock()

    @property
    def classes(self) -> list[str]:
        return self._native.classes()

    @property
    def thresholds(self) -> Array | None:
        """With several labels, the probability from which each counts as present."""
        return np.array(self._native.thresholds()) if self._native.thresholds() else None

    def predict(self, images: Images) -> Array:
        """The probabilities [images, classes].

        images: a file, a folder, a file's bytes, a Pillow image or an array; or a list, Series or
        generator of them."""
        return self._rows(images, len(self.classes), embeds=False)

    def embed(self, images: Images) -> Array:
        """The features [images, width] that the classifier reads. It takes what `predict` takes."""
        return self._rows(images, self._native.feature_width(), embeds=True)

    def evaluate(self, source: PathLike | Examples | None = None, /, **settings: object) -> dict[str, Any]:
        """What `gradus eval --json` prints, for the run's own data or for any source that `train` takes."""
        asked = self._request(source, settings)
        with self._lock, computing():
            return dict(json.loads(self._native.evaluate(*asked)))

    def export(
        self,
        output: PathLike | None = None,
        *,
        format: str | None = None,
        precision: str | None = None,
        signed: bool = False,
        data: PathLike | Examples | None = None,
        **settings: object,
    ) -> Path:
        """Does what `gradus export` does, and returns the file. `data` replaces the run's for int8."""
        asked, target = self._request(data, settings), None if output is None else os.fspath(output)
        with self._lock, computing(), plain_type_errors():
            written = self._native.export(*asked, self._path, self._use, target, format, precision, signed)
        return written.absolute()

    def _request(
        self, source: object, settings: Mapping[str, object]
    ) -> tuple[_core.Request, _core.Arrays | None]:
        given = dict(self._settings) | flattened(settings, **{"data.source": source})
        arrays = take_arrays(given, None)
        return request((), given), arrays

    def _rows(self, images: Any, width: int, embeds: bool) -> Array:
        def kind(picture: Any) -> object:
            # Bytes that were stacked with floats would not be divided by 255.
            return (picture.shape, picture.dtype) if isinstance(picture, np.ndarray) else type(picture)

        parts, done = [np.empty((0, width), f32)], 0
        for _, alike in itertools.groupby(self._pictures(images if are_separate(images) else [images]), kind):
            # A generator runs outside the lock, since it may use this model itself.
            while some := list(itertools.islice(alike, CHUNK)):
                with self._lock, computing():
                    if isinstance(some[0], str):
                        parts.append(self._native.rows_of_files(some, embeds))
                    elif isinstance(some[0], bytes):
                        parts.append(self._native.rows_of_bytes(some, done, embeds))
                    else:
                        batch = some[0] if len(some) == 1 else np.concatenate(some)
                        parts.append(self._native.rows_of_array(images_of("images", batch), embeds))
                done += len(some)
        return np.concatenate(parts)

    def _pictures(self, given: Iterable[Any]) -> Iterator[Any]:
        """Each as a file's path, as a file's bytes, or as a batch of pixels."""
        for index, item in enumerate(given):
            # Hugging Face stores a picture as a mapping.
            picture: Any = item.get("bytes") or item.get("path") if isinstance(item, Mapping) else item
            if isinstance(picture, str | os.PathLike):
                path = os.path.expanduser(picture)
                yield from map(str, pictures_in(path) if os.path.isdir(path) else [path])
            elif isinstance(picture, ENCODED):
                yield bytes(picture)
            elif hasattr(picture, "readinto"):  # An open file.
                yield picture.read()
            elif not hasattr(picture, "__dlpack__") and not is_pillow(picture) and np.ndim(picture) < 2:
                raise error(
                    f"images, at index {index}", f"is {item!r:.80}", "give a picture, or leave it out"
                )
            else:
                array = self._pixels(picture)
                if not isinstance(given, list | tuple):  # A generator may write its next image over this one.
                    array = array.copy()
                is_one = array.ndim == 2 or (
                    array.ndim == 3 and (self._native.channels() > 1 or array.shape[2] in (1, 3))
                )
                yield array[None] if is_one else array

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


def load(path: PathLike, /, *, use: str = "result", **settings: object) -> Model:
    """From a run's folder, a checkpoint or an export. `use` is result, last, best, ema or averaged."""
    with computing():
        return Model(path, use, flattened(settings))
