"""Splits are chosen by name and cut by slices. Data sets of TensorFlow Datasets are found by name."""

import csv
import json

import pytest

from harness import examples, identical, write_idx
from sources import QUICK, TRAIN, write_folders, write_records, write_tfds, write_upstride

pytestmark = pytest.mark.usefixtures("from_scratch")


def sizes(gradus, source, train="null", val="null"):
    run = gradus.train(source, data__train_split=train, data__val_split=val, **QUICK | {"batch_size": 1})
    return run.logged("train", "step")[0], gradus.evaluate(run.folder)["examples"]


@pytest.mark.parametrize(
    ("train", "val", "parts"),
    [
        ("train[:80%]", "train[80%:]", (slice(24), slice(24, 30))),
        ("train[5%:75%]", "train[-4:]", (slice(2, 22), slice(26, 30))),  # Halves round to even.
        ("test", "TRAIN[ 3 : -50% ]", (slice(30, 40), slice(3, 15))),
        ("train[10:1000]", "null", (slice(10, 30), slice(30, 40))),
    ],
)
def test_a_slice_trains_as_a_folder_of_just_those_examples(gradus, train, val, parts):
    images, labels = examples(40)
    write_idx(gradus.folder / "all", (images[:30], labels[:30]), (images[30:], labels[30:]))
    write_idx(gradus.folder / "cut", *[(images[part], labels[part]) for part in parts])
    run = gradus.train("all", data__train_split=train, data__val_split=val, **QUICK)
    expected = gradus.train("cut", **QUICK)
    assert identical(run.weights, expected.weights)
    assert run.metrics == expected.metrics


def test_every_source_of_pictures_has_splits(gradus):
    rows = write_folders(gradus.folder / "photos")
    with (gradus.folder / "photos/table.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["file", "label", "split"], *rows])
    write_upstride(gradus.folder / "records")
    for source in ("photos", "photos/table.csv", "records"):
        assert sizes(gradus, source, "train[:75%]", "train[75%:]") == (9, 3)
        assert sizes(gradus, source, "validation", "train[:5]") == (6, 5)
        message = gradus.refuses(source, data__val_split="dev")
        assert 'has no split "dev"; it has ' in message
        assert "train, val" in message
    assert sizes(gradus, "photos/train", "train[:8]", "train[8:]") == (8, 4)
    assert "it has train\n" in gradus.refuses("photos/train", data__val_split="test")


def test_a_slice_of_class_folders_does_not_follow_the_classes(gradus):
    for number in range(60):
        (gradus.folder / f"photos/{number // 20}").mkdir(parents=True, exist_ok=True)
        (gradus.folder / f"photos/{number // 20}/{number}.png").write_bytes(TRAIN[0][0])
    run = gradus.train("photos", data__train_split="train[:40]", data__val_split="train[40:]", **QUICK)
    assert all(entry["examples"] >= 3 for entry in gradus.evaluate(run.folder)["classes"])


def test_wrong_slices_are_refused_and_shared_examples_warned_of(gradus):
    write_idx(gradus.folder / "data", examples(20), examples(10))
    for text in ("train[5]", "train[:101%]", "train+test", "[:5]", "train[1:2:3]", "train[:0.5]", "train]:["):
        assert "such as train[:80%]" in gradus.refuses("data", data__train_split=text)
    assert "holds none of its 20 examples" in gradus.refuses("data", data__val_split="train[:1%]")
    assert "it has train, test" in gradus.refuses("data", data__val_split="validation")
    assert (
        "5 of the validation examples" in gradus.train("data", data__val_split="train[15:]", **QUICK).stderr
    )


def test_a_prepared_data_set_is_found_by_its_name(gradus):
    gradus.env |= {"HOME": str(gradus.folder), "TFDS_DATA_DIR": ""}
    message = gradus.refuses("imagenette")
    assert "tensorflow_datasets/imagenette/full-size-v2" in message
    assert "tfds build imagenette" in message
    folder = write_tfds(gradus.folder / "tensorflow_datasets/imagenette/full-size-v2/1.0.0")
    info = json.loads((folder / "dataset_info.json").read_text())
    info["splits"].append({"name": "small1", "shardLengths": ["4"]})
    (folder / "dataset_info.json").write_text(json.dumps(info))
    write_records(folder / "pets-small1.tfrecord-00000-of-00001", TRAIN[::3], ("photo", "kind"))
    assert sizes(gradus, "imagenette") == (12, 6)
    assert sizes(gradus, "imagenette/full-size-v2", val="small1") == (12, 4)
    write_tfds(gradus.folder / "elsewhere/cifar10/3.0.2")
    assert (
        gradus.train("cifar10", data__download_dir="elsewhere", **QUICK).config["model"]["num_classes"] == 3
    )
