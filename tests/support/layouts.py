"""Draws small data sets, and tells how gradus reads them."""

import json
import zlib

import numpy as np
from PIL import Image

TINY = ["--model.name=mnist_cnn", "--model.input_size=8", "--recipe=scratch", "--batch_size=4"]


def draw(root, *names):
    """A different picture for each name."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(pixels).save(root / name)
    return root


def fill(root, pattern, counts):
    """So many pictures of each label, at pattern.format(label=..., i=...). Returns their names and labels."""
    labels = [label for label, count in counts.items() for _ in range(count)]
    rows = [(pattern.format(label=label, i=i), label) for i, label in enumerate(labels)]
    draw(root, *(name for name, _ in rows))
    return rows


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def stem(name):
    return name.rsplit("/")[-1].rsplit(".", 1)[0]


class Reading:
    """`train` and `val` have the count of each class that has any. Nothing is held out unless asked for."""

    def __init__(self, gradus, source, *options):
        process = gradus("check", source, *TINY, "--data.val_fraction=0", *options, "--json")
        found = json.loads(process.stdout)
        self.classes, self.notes = found["classes"], "\n".join([*found["notes"], process.stderr])
        self.train, self.val = (
            {name: count for name, count in zip(self.classes, found[key], strict=True) if count}
            for key in ("train_counts", "val_counts")
        )
        self.counts = self.train, self.val


def refusal(gradus, source, *options):
    return gradus("check", source, *TINY, *options, status=2).stderr
