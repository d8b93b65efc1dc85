"""The same pictures give the same run from every kind of source."""

import csv
import json
import os

import pytest

from harness import identical
from sources import (
    CLASSES,
    QUICK,
    TRAIN,
    VALIDATION,
    write_folders,
    write_records,
    write_tfds,
    write_upstride,
)

pytestmark = pytest.mark.usefixtures("from_scratch")


def test_every_source_gives_the_same_run(gradus):
    gradus.env["LC_ALL"] = "C"
    rows = write_folders(gradus.folder / "photos")
    with (gradus.folder / "table.csv").open("w", newline="", encoding="utf-16") as file:
        csv.writer(file).writerows([["File", "Label", "Split"], *reversed(rows)])
    write_upstride(gradus.folder / "records")
    write_tfds(gradus.folder / "pets/3.0.1")
    expected = gradus.train("photos", **QUICK)
    for source in (["table.csv", "--data.root=photos"], ["records"], ["pets"]):
        run = gradus.train(*source, **QUICK)
        assert identical(run.weights, expected.weights), source
        assert run.metrics == expected.metrics
        assert (run.folder / "classes.txt").read_text().splitlines() == CLASSES


@pytest.mark.parametrize("write", [write_folders, write_upstride])
def test_labels_follow_a_list_of_classes_into_evaluation(gradus, write):
    write(gradus.folder / "data")
    write_folders(gradus.folder / "other")
    run = gradus.train("data", data__classes=json.dumps(CLASSES[::-1]), **QUICK)
    assert (run.folder / "classes.txt").read_text().splitlines() == CLASSES[::-1]
    for source in ("other", "other/val"):
        loss = gradus.evaluate(run.folder, source)["loss"]
        assert loss == pytest.approx(run.logged("eval", "loss")[-1], rel=1e-5)


def test_a_class_without_validation_pictures_is_warned_of_once(gradus):
    write_folders(gradus.folder / "photos")
    for file in (gradus.folder / "photos/val/été chaud").iterdir():
        file.unlink()
    lines = gradus.train("photos", **QUICK).stderr.splitlines()
    assert [line.split(";")[0] for line in lines if "été" in line] == [
        'warning: photos/val has no picture of "été chaud"'
    ]


def test_a_run_follows_its_folder_but_not_a_new_photo(gradus):
    write_folders(gradus.folder / "photos")
    gradus.train("photos", run_dir="run", **QUICK)
    (gradus.folder / "photos").rename(gradus.folder / "moved")
    assert len(gradus.train("moved", run_dir="run", **QUICK | {"num_epochs": 2}).logged("eval", "loss")) == 2
    os.rename(gradus.folder / "moved/train/007/00, à.JPG", gradus.folder / "moved/train/007/00.jpg")
    assert "the data" in gradus.refuses("moved", run_dir="run", **QUICK | {"num_epochs": 3})


def test_damaged_records_are_refused_by_file_and_number(gradus):
    shard = write_upstride(gradus.folder / "data") / "train_1.tfrecord"
    sound = shard.read_bytes()
    shard.write_bytes(sound[:-1])
    assert "train_1.tfrecord, record 7: is damaged or cut short" in gradus.refuses("data")
    shard.write_bytes(sound[:50] + bytes([sound[50] ^ 1]) + sound[51:])
    assert "record 1: is damaged" in gradus.refuses("data")
    write_records(shard, [TRAIN[0], (TRAIN[1][0], 3)])
    assert "record 2: has the label 3, but the classes are 0 to 2" in gradus.refuses("data")
    write_records(shard, TRAIN, ("image/encoded", "label"))
    assert 'its features are ["image/encoded", "label"' in gradus.refuses("data")
    shard.unlink()
    assert "train_1.tfrecord: cannot be read" in gradus.refuses("data")


def test_records_without_names_or_test_labels_still_train(gradus):
    keys = {"input": "photo", "output": "kind"}  # As older versions write them.
    folder = write_tfds(gradus.folder / "data", [(file, -1) for file, _ in VALIDATION], supervisedKeys=keys)
    (folder / "kind.labels.txt").unlink()
    features = {"featuresDict": {"features": {"kind": {"classLabel": {"numClasses": "12"}}}}}
    (folder / "features.json").write_text(json.dumps(features))
    run = gradus.train("data", data__val_fraction=0.25, **QUICK)
    assert run.config["model"]["num_classes"] == 12
    assert 'splits that are not used: "test"' in run.stdout
    assert len(run.logged("eval", "loss")) == 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"fileFormat": "array_record"}, "is stored as array_record"),
        ({"splits": [{"name": "extra"}]}, 'no split named train; its splits are ["extra"]'),
        ({"splits": [{"name": "train", "shardLengths": ["5", "8"]}]}, "should have 13 records"),
        ({"splits": 3}, "is not as TensorFlow Datasets writes it"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(gradus, changes, cause):
    write_tfds(gradus.folder / "data", **changes)
    assert cause in gradus.refuses("data")
