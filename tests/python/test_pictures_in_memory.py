"""train takes the objects in which people hold their pictures."""

import json

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from PIL import Image

import gradus as gd
from layouts import fill

TINY = {"model": {"name": "mnist_cnn", "input_size": 8}, "batch_size": 4, "num_epochs": 1}
COUNTS = {"black cat": 6, "dog": 4}


@pytest.fixture
def frame(tmp_path):
    return pd.DataFrame(fill(tmp_path, "photos/{label}/{i}.png", COUNTS), columns=["path", "label"])


def resized(frame):
    return [Image.open(path).resize((8 + i, 20)) for i, path in enumerate(frame.path)]


def hugging_face(frame):
    features = datasets.Features(
        {"image": datasets.Image(), "label": datasets.ClassLabel(names=list(COUNTS))}
    )
    return datasets.Dataset.from_dict({"image": resized(frame), "label": list(frame.label)}, features)


def parquet(frame):
    hugging_face(frame).remove_columns("label").add_column("label", list(frame.label)).to_parquet(
        "data.parquet"
    )
    return pd.read_parquet("data.parquet")


SOURCES = {
    "a DataFrame": lambda frame: frame,
    "a DataFrame by index": lambda frame: frame.set_index("path"),
    "two Series": lambda frame: (frame.path[::-1], frame.label.astype("category")[::-1]),
    "paths": lambda frame: (list(frame.path), list(frame.label)),
    "Pillow": lambda frame: (resized(frame), frame.label),
    "arrays of any sizes": lambda frame: ([np.asarray(image) for image in resized(frame)], list(frame.label)),
    "pairs": lambda frame: zip(map(Image.open, frame.path), frame.label, strict=True),
    "equal pictures": lambda frame: [(Image.new("P", (8, 8)), label) for label in frame.label],
    "ImageFolder": lambda _: torchvision.datasets.ImageFolder("photos"),
    "tensors": lambda _: torchvision.datasets.ImageFolder("photos", torchvision.transforms.ToTensor()),
    "a Subset": lambda _: torch.utils.data.Subset(torchvision.datasets.ImageFolder("photos"), range(10)),
    "Hugging Face": hugging_face,
    "Parquet": parquet,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_source_has_its_classes_and_resumes(frame, kind, capsys):
    run = gd.train(SOURCES[kind](frame), **TINY)
    assert "classes:    black cat (6), dog (4)" in capsys.readouterr().out
    assert gd.train(SOURCES[kind](frame), **TINY) == run
    assert "resumed:" in capsys.readouterr().out


def test_paths_train_as_their_folder_does(frame):
    runs = [
        gd.train(source, **TINY, run_dir=str(i))
        for i, source in enumerate([(frame.path, frame.label), "photos"])
    ]
    assert (runs[0] / "metrics.jsonl").read_text() == (runs[1] / "metrics.jsonl").read_text()


def test_validation_and_splits(frame, capsys):
    both = hugging_face(frame).train_test_split(test_size=3, seed=0)
    gd.train(both, **TINY)
    gd.train(frame[3:], validation=frame[:3], **TINY)
    gd.train(frame.assign(is_valid=frame.index < 3), **TINY)
    assert capsys.readouterr().out.count("7 training and 3 validation images") == 3


def test_several_labels(frame, capsys):
    hot = np.array([[i % 2, i % 3 == 0] for i in range(10)], int)
    lists, epochs = [[name for name, has in zip("01", row, strict=True) if has] for row in hot], []
    arrays = np.stack([np.asarray(Image.open(path)) for path in frame.path])
    for source in (
        frame.assign(label=lists),
        (frame.path, hot),
        (arrays, hot),
        (arrays, lists),
        list(zip(arrays, np.float32(hot), strict=True)),
    ):
        run = gd.train(
            source, task="multi_label", **TINY, **{"data.val_fraction": 0.4}, on_epoch=epochs.append
        )
        assert "classes:    0 (5), 1 (4)" in capsys.readouterr().out
    logged = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    assert epochs[-1].val_mean_average_precision == logged["mean_average_precision"]
    assert list(gd.load(run).thresholds) == [one["threshold"] for one in logged["classes"]]


def test_deep_pillow_images_are_predicted_as_their_files_are(tmp_path):
    images = [
        Image.fromarray(np.random.default_rng(i).integers(0, 4096, (8, 8), np.uint16)) for i in range(8)
    ]
    model = gd.load(gd.train((images, [0, 1] * 4), **TINY))
    images[0].save("deep.png")
    np.testing.assert_allclose(model.predict(images[0]), model.predict("deep.png"), atol=0.01)


def test_what_is_no_picture_is_refused_by_its_index(frame):
    with pytest.raises(gd.Error, match="at index 1: has pixels outside the range"):
        gd.train([(np.zeros((8, 8)), 0), (np.full((9, 9), -2.0), 1), (np.zeros((8, 8)), 1)], **TINY)
    with pytest.raises(gd.Error, match=r'there is no file "gone\.png"'):
        gd.train(pd.concat([frame, pd.DataFrame([{"path": "gone.png", "label": "dog"}])]), **TINY)
