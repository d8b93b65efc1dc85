"""From keyword arguments and arrays to what the trainer reads."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gradus import _core, _streams
from gradus._arrays import Array, ArrayLike, as_array, error, f32, i32, numbers
from gradus._pictures import is_pair_of_columns, is_pillow, write_table

PathLike = str | os.PathLike[str]
Examples = Any  # A pair (images, labels), a DataFrame, or a sequence of (image, label).


def paths(given: PathLike | Sequence[PathLike]) -> list[str]:
    if isinstance(given, Mapping):
        raise TypeError(
            "expected a path or a list of paths; settings are keyword arguments, as in **settings"
        )
    return [os.path.expanduser(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def flattened(settings: Mapping[str, object], **shorthands: object) -> dict[str, Any]:
    """With dotted keys for the two sections whose main key may hold more than JSON does."""
    flat: dict[str, Any] = {}
    for key, value in [*settings.items(), *((k, v) for k, v in shorthands.items() if v is not None)]:
        main = {"data": "data.source", "model": "model.name"}.get(key)
        entries = (
            {f"{key}.{k}": v for k, v in value.items()}
            if main and isinstance(value, Mapping)
            else {main or key: value}
        )
        if twice := flat.keys() & entries.keys():
            raise error("arguments", f"{min(twice)} is given twice", "keep one of the two")
        flat |= entries
    return flat


def request(config: PathLike | Sequence[PathLike], settings: Mapping[str, object]) -> _core.Request:
    def plain(value: object) -> object:
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        raise TypeError(f"a setting cannot hold {value!r:.80}")

    def as_yaml(value: object) -> str:
        if isinstance(value, str | os.PathLike):
            return str(os.fspath(value))
        return json.dumps(value, default=plain, ensure_ascii=False)

    return _core.Request(paths(config), [(key, as_yaml(value)) for key, value in settings.items()])


def images_of(place: str, given: ArrayLike) -> Array:
    """[N, H, W, C] of uint8 or float32."""
    images = as_array(given)
    if images.ndim not in (3, 4) or images.size == 0:
        fix = "give [count, height, width, channels], or [count, height, width] for grey ones"
        raise error(place, f"the images have the shape {list(images.shape)}", fix)
    images = images[..., None] if images.ndim == 3 else images
    if images.dtype.kind not in "iu":
        floats = numbers(place, images, f32)
        if floats.min() < 0 or floats.max() > 1:
            warning = f"warning: {place}: floats outside 0 to 1 are not scaled; fix: give 0 to 1, or bytes\n"
            _streams.write("stderr", warning.encode())
        return floats
    if images.dtype != np.uint8 and (images.min() < 0 or images.max() > 255):
        raise error(place, "the images hold whole numbers outside 0 to 255", "give floats from 0 to 1")
    return np.ascontiguousarray(images, np.uint8)


def labels_of(place: str, given: ArrayLike) -> Array:
    labels = np.array(given, object) if isinstance(given, list | tuple) else as_array(given)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise error(
            place,
            f"the labels have the shape {list(labels.shape)}",
            "give a class for each image; of one-hot rows, argmax(1); or set task to multi_label",
        )
    if labels.dtype.kind in "OT":  # As from pandas, where a missing name is None or NaN.
        items = labels.tolist()
        is_name = [isinstance(item, str) for item in items]
        if any(is_name) and not all(is_name):
            at = is_name.index(False)
            raise error(place, f"the label at index {at} is {items[at]!r:.80}", "give each image a name")
        labels = np.array(items)
    return labels.astype(str) if labels.dtype.kind == "S" else labels


def are_arrays(split: Examples, settings: Mapping[str, Any]) -> bool:
    """Whether it is (images, labels) with images of one size, and one label for each."""
    if not is_pair_of_columns(split):
        return False
    images, labels = split
    if (
        settings.get("task") == "multi_label"
        and len(labels) > 0
        and np.ndim(next(iter(np.asarray(labels, object)))) > 0
    ):
        return False
    if getattr(images, "ndim", 1) > 1 or not hasattr(images, "__len__"):
        return True
    if any(isinstance(image, str | os.PathLike | bytes | Mapping) or is_pillow(image) for image in images):
        return False
    return len({np.shape(image) for image in images}) <= 1


def take_arrays(settings: dict[str, Any], validation: Examples | None) -> _core.Arrays | None:
    """Takes (images, labels) out of data.source. Names are numbered as in data.classes, or as sorted.

    Other examples become a table, which data.source then names."""
    source = settings.get("data.source")
    if source is None or isinstance(source, str | os.PathLike):
        if validation is not None:
            raise error(
                "validation",
                "goes with examples in memory only",
                "give the data as (images, labels), or set data.val_split",
            )
        return None
    splits = {"data": settings.pop("data.source")} | (
        {} if validation is None else {"validation": validation}
    )
    if not all(are_arrays(split, settings) for split in splits.values()):
        write_table(settings, source, validation)
        return None
    labels = {place: labels_of(place, split[1]) for place, split in splits.items()}

    classes: list[str] = []
    if labels["data"].dtype.kind == "U":
        named = settings.get("data.classes")
        classes = [str(name) for name in (np.unique(labels["data"]) if named is None else named)]
        if strange := [name for name in classes if not name or re.search(r"[\x00-\x1f\x7f-\x9f]", name)]:
            raise error("data", f"has the label {strange[0]!r:.80}", "give each class one line of text")
        number_of = {name: number for number, name in enumerate(classes)}
        for place, names in labels.items():
            if strangers := set(map(str, names)) - number_of.keys():
                raise error(
                    place,
                    f"has the label {min(strangers)!r}, which is no class",
                    "list all the classes in data.classes",
                )
            labels[place] = np.array([number_of[str(name)] for name in names], i32)
    train, *rest = [
        (images_of(place, split[0]), numbers(f"{place}, its labels", labels[place], i32).tolist())
        for place, split in splits.items()
    ]
    return _core.Arrays(train, rest[0] if rest else None, classes)
