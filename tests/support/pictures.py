"""Runs picture files through the loader's transforms."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from harness import BIN


def load(transforms, *paths, epochs=1):
    """Each file as [H, W, 3] on the scale of 0 to 255, or as the text of its error."""
    with tempfile.TemporaryDirectory() as folder:
        command = [BIN / "load_pictures", json.dumps(transforms), str(epochs), folder, *paths]
        process = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert (process.returncode, process.stderr) == (0, "")
        return [
            line
            if line.startswith("error: ")
            else 255 * np.fromfile(Path(folder, f"{i}.f32"), np.float32).reshape(*map(int, line.split()), 3)
            for i, line in enumerate(process.stdout.splitlines())
        ]


def distance(actual, expected):
    """The largest difference between two pictures of one shape."""
    assert not isinstance(actual, str), actual
    assert actual.shape == np.shape(expected)
    return np.abs(actual - np.asarray(expected, np.float32)).max()


def scene(height, width, seed=0):
    """Smooth colours with sharp edges and noise, as [H, W, 3] bytes."""
    random = np.random.default_rng(seed)
    y, x = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
    waves = [
        np.sin(a * x + b * y) + (np.sin(b * x) * np.sin(a * y) > 0) for a, b in random.uniform(3, 20, (3, 2))
    ]
    return (np.dstack(waves) * 60 + 80 + random.integers(0, 30, (height, width, 3))).astype(np.uint8)


def write_photos(folder, counts, side=8, seed=0, ending="png"):
    """A folder for each class, with so many pictures of noise whose brightness tells the class."""
    random = np.random.default_rng(seed)
    for label, (name, count) in enumerate(counts.items()):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for i in range(count):
            pixels = random.integers(0, 128, (side, side, 3)) + 128 * label // len(counts)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{i:03}.{ending}")
    return folder


def coordinates(folder, height, width):
    """A picture whose red is 1 + the row, and whose green is 1 + the column."""
    rows, columns = np.mgrid[1 : height + 1, 1 : width + 1]
    Image.fromarray(np.dstack([rows, columns, rows]).astype(np.uint8)).save(folder / "coordinates.png")
    return folder / "coordinates.png"


def assert_same_distribution(ours, theirs):
    """Each column's largest gap between the two cumulative distributions is one that chance explains."""
    for a, b in zip(np.sort(ours, 0).T, np.sort(theirs, 0).T, strict=True):
        gaps = np.searchsorted(a, a, "right") / len(a) - np.searchsorted(b, a, "right") / len(b)
        assert np.abs(gaps).max() < 1.95 * np.sqrt(1 / len(a) + 1 / len(b))
