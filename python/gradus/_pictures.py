"""Pictures and labels in Python's objects become files and a table, which the trainer reads as any other."""

import hashlib
import io
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gradus._arrays import as_array, error

Row = dict[str, Any]
FILE = "file"
MAX_LISTED_CLASSES = 1000


def cache_folder() -> Path:
    """Only its owner may read it, since it holds copies of pictures."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "gradus", "python").absolute()
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def write_once(path: Path, content: Any) -> Path:
    """The path is named for the content, which is bytes or a function that gives them."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as partial:
            partial.write(content() if callable(content) else content)
        os.replace(partial.name, path)
    return path


def stored(ending: str, identity: bytes, content: Any) -> Path:
    name = hashlib.sha256(identity).hexdigest()[:32]
    return write_once(cache_folder() / "pictures" / name[:2] / f"{name}.{ending}", content)


def is_pillow(value: object) -> bool:
    return hasattr(value, "getbands")


def upright(image: Any) -> Any:
    from PIL import ImageOps  # It is installed, since this is one of its images.

    return ImageOps.exif_transpose(image)


def file_of_pillow(image: Any) -> Path:
    # An image that has been opened and not yet loaded is still its file.
    if getattr(image, "tile", None) and os.path.isfile(getattr(image, "filename", "")) and image.tell() == 0:
        return Path(image.filename).absolute()
    image = upright(image)
    is_deep = image.mode.startswith(("I", "F"))
    if not is_deep and image.mode not in ("L", "RGB"):
        image = image.convert("RGBA")

    def encoded() -> bytes:
        image.save(content := io.BytesIO(), "TIFF" if is_deep else "PNG", compress_level=1)
        return content.getvalue()

    return stored(
        "tif" if is_deep else "png", f"{image.mode} {image.size}".encode() + image.tobytes(), encoded
    )


def file_of_array(place: str, given: Any) -> Path:
    pixels = as_array(given)
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3) and pixels.shape[2] not in (1, 3):
        pixels = pixels.transpose(1, 2, 0)  # As from torchvision's ToTensor.
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if (
        pixels.ndim != 3
        or pixels.shape[2] not in (1, 3)
        or pixels.size == 0
        or pixels.dtype.kind not in "iuf"
    ):
        fix = "give a path, a Pillow image, or an array [height, width] or [height, width, 3]"
        raise error(place, f"is {given!r:.80}", fix)
    greatest = 65535 if pixels.dtype == np.uint16 else 255
    if pixels.dtype.kind == "f":
        pixels = np.rint(pixels * 255)
    if not np.all((pixels >= 0) & (pixels <= greatest)):
        fix = "give bytes, or floats from 0 to 1; remove a data set's transform, since gradus has its own"
        raise error(place, "has pixels outside the range of pictures", fix)
    height, width, channels = pixels.shape
    header = f"P{5 if channels == 1 else 6} {width} {height} {greatest}\n".encode()
    content = header + pixels.astype(">u2" if greatest > 255 else np.uint8).tobytes()
    return stored("pnm", content, content)


def file_of(place: str, picture: Any) -> Path:
    if isinstance(picture, Mapping):  # As Hugging Face stores a picture.
        picture = picture.get("bytes") or picture.get("path")
    if isinstance(picture, str | os.PathLike):
        return Path(os.path.expanduser(picture)).absolute()
    if isinstance(picture, bytes):
        return stored("picture", picture, picture)
    return file_of_pillow(picture) if is_pillow(picture) else file_of_array(place, picture)


def plain(value: Any) -> Any:
    """What JSON can hold. A missing value of pandas is None."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return None if value != value else int(value) if value.is_integer() else value
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if isinstance(value, str | int) else str(value)


def is_in_memory(value: object) -> bool:
    """Whether a cell holds a picture itself."""
    return (
        is_pillow(value)
        or (isinstance(value, Mapping) and value.keys() >= {"bytes", "path"})
        or (isinstance(value, np.ndarray) and value.ndim > 1)
        or (isinstance(value, bytes) and len(value) > 64)
    )


def is_pair_of_columns(source: Any) -> bool:
    """Whether it is (images, labels), and not two examples."""
    if not isinstance(source, tuple | list) or len(source) != 2:
        return False

    def is_example(item: Any) -> bool:
        is_pair = isinstance(item, tuple | list) and len(item) == 2
        return isinstance(item, Mapping) or (is_pair and is_picture(item[0]) and not is_picture(item[1]))

    def is_picture(item: Any) -> bool:
        return isinstance(item, str | os.PathLike | bytes) or is_pillow(item) or np.ndim(item) > 1

    return not is_example(source[0])


class Examples:
    """Any labelled pictures, as rows. `names` are those of the classes, where the source has them."""

    def __init__(self, place: str, source: Any) -> None:
        self.place, self.source = place, source
        self.names: list[str] = []

    def rows(self) -> Iterator[Row]:
        for index, row in enumerate(self._given_rows()):
            place = f"{self.place}, at index {index}"
            if not isinstance(row, Mapping):
                if not isinstance(row, tuple | list) or len(row) != 2:
                    raise error(place, f"is {row!r:.80}", "give each example as a pair (image, label)")
                yield {FILE: file_of(place, row[0]), "label": self._named(self._positions(plain(row[1])))}
                continue
            pictures = [key for key, value in row.items() if is_in_memory(value)]
            cells = {str(key): plain(value) for key, value in row.items() if key not in pictures}
            if len(pictures) > 1:
                raise error(place, f"has pictures in the columns {pictures}", "keep one of them")
            if pictures:  # Its file takes the place of any name that the row has for it.
                cells["path"] = file_of(place, row[pictures[0]])
            yield cells

    def _given_rows(self) -> Iterable[Any]:
        source = self.source
        if hasattr(source, "features") and hasattr(source, "cast_column"):
            return self._hugging_face_rows(source)
        if hasattr(source, "columns") and hasattr(source, "to_dict"):
            has_names = any(getattr(getattr(source, "index", None), "names", []))
            rows: list[Row] = (
                source.to_dicts()
                if hasattr(source, "to_dicts")
                else (source.reset_index() if has_names else source).to_dict("records")
            )
            return rows
        if is_pair_of_columns(source):
            if len(source[0]) != len(source[1]):
                cause = f"has {len(source[0])} images and {len(source[1])} labels"
                raise error(self.place, cause, "give a label for each image")
            labels = source[1]
            if len(getattr(labels, "columns", [])) > 1:
                self.names = [str(name) for name in labels.columns]
            return zip(
                source[0], as_array(labels) if getattr(labels, "ndim", 1) == 2 else labels, strict=True
            )
        whole = source
        while hasattr(whole, "indices") and hasattr(whole, "dataset"):  # A Subset of torch.
            whole = whole.dataset
        self.names = [str(name) for name in getattr(whole, "classes", [])]
        if hasattr(source, "samples") and not (
            getattr(source, "transform", None) or getattr(source, "target_transform", None)
        ):
            return list(source.samples)  # torchvision's ImageFolder knows its files.
        if hasattr(source, "__len__") and hasattr(source, "__getitem__") and not hasattr(source, "iloc"):
            return (source[index] for index in range(len(source)))
        if isinstance(source, Iterable):
            return source
        fix = "give a path, a name, a DataFrame, a pair (images, labels), or a sequence of (image, label)"
        raise error(self.place, f"is a {type(source).__name__}", fix)

    def _hugging_face_rows(self, source: Any) -> Iterator[Row]:
        named = {}
        for column, feature in source.features.items():
            if type(feature).__name__ == "Image":  # Its files' own bytes need no encoding.
                source = source.cast_column(column, type(feature)(decode=False))
            if names := getattr(getattr(feature, "feature", feature), "names", None):
                named[column] = names
        if len(named) == 1:
            self.names = next(iter(named.values()))
        for row in source.with_format(None):
            yield row | {column: self._named(row[column], names) for column, names in named.items()}

    def _positions(self, label: Any) -> Any:
        """Of the ones in a one-hot row over named classes. The trainer reads rows without names."""
        is_one_hot = (
            isinstance(label, list)
            and 1 < len(label) == len(self.names)
            and all(item in (0, 1) for item in label)
        )
        return [position for position, is_set in enumerate(label) if is_set] if is_one_hot else label

    def _named(self, label: Any, names: list[str] | None = None) -> Any:
        names = names or self.names
        if isinstance(label, list):
            return [self._named(item, names) for item in label]
        if not names or not isinstance(label, int):
            return label
        if label >= len(names):
            raise error(
                self.place, f"has the label {label}, but names {len(names)} classes", "mend the label"
            )
        return names[label] if label >= 0 else None  # A test set has -1.


def write_table(settings: dict[str, Any], source: Any, validation: Any) -> None:
    """Makes data.source a table of these examples."""
    if isinstance(source, Mapping):  # By split, as in Hugging Face's DatasetDict.
        splits = {str(name): Examples(f"data[{name!r}]", part) for name, part in source.items()}
    else:
        splits = {"train": Examples("data", source)}
    if validation is not None:
        splits["validation"] = Examples("validation", validation)
    rows: list[dict[str, Any]] = [
        row | ({"split": name} if len(splits) > 1 else {})
        for name, part in splits.items()
        for row in part.rows()
    ]
    if not rows:
        raise error("data", "has no examples", "give at least one picture of each class")

    files = [(row, key) for row in rows for key, value in row.items() if isinstance(value, Path)]
    if files:  # Names start at the folder that holds all of them, so that this may move.
        settings.setdefault("data.root", os.path.commonpath([row[key].parent for row, key in files]))
        keep_copies_apart(files)
    settings.setdefault("data.root", os.getcwd())
    root = Path(settings["data.root"]).expanduser().absolute()
    for row, key in files:
        row[key] = str(row[key].relative_to(root) if row[key].is_relative_to(root) else row[key])
    names = next(iter(splits.values())).names
    if 0 < len(set(names)) == len(names) <= MAX_LISTED_CLASSES and "data.label_column" not in settings:
        settings.setdefault("data.classes", names)
    text = "".join(json.dumps(row) + "\n" for row in rows).encode()
    table = cache_folder() / "tables" / hashlib.sha256(text).hexdigest()[:32] / "data.jsonl"
    settings["data.source"] = write_once(table, text)


def keep_copies_apart(files: list[tuple[Row, str]]) -> None:
    """Equal pictures in memory are separate examples, as equal files in a folder are."""
    pictures, counts = cache_folder() / "pictures", dict[Path, int]()
    for row, key in files:
        path = row[key]
        counts[path] = counts.get(path, 0) + 1
        if counts[path] > 1 and path.is_relative_to(pictures):
            row[key] = write_once(path.with_stem(f"{path.stem}-{counts[path]}"), path.read_bytes)
