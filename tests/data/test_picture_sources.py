"""The same pictures give the same run from every kind of source. TensorBoard frames the records, and
Python's protobuf serialises them."""

import csv
import io
import json
import os

import pytest
import yaml
from google.protobuf import descriptor_pb2, message_factory, text_format
from PIL import Image
from tensorboard.summary.writer.record_writer import RecordWriter

from harness import examples, identical

# tf.train.Example, from TensorFlow's published schema.
SCHEMA = """
name: "example.proto" package: "tf" syntax: "proto3"
message_type { name: "Bytes" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Int64s" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
message_type { name: "Feature"
  field { name: "bytes" number: 1 type_name: "Bytes" }
  field { name: "float" number: 2 type_name: "Floats" }
  field { name: "int" number: 3 type_name: "Int64s" } }
message_type { name: "Features"
  field { name: "feature" number: 1 label: LABEL_REPEATED type_name: "FeatureEntry" }
  nested_type { name: "FeatureEntry" options { map_entry: true }
    field { name: "key" number: 1 type: TYPE_STRING }
    field { name: "value" number: 2 type_name: "Feature" } } }
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
"""
Example = message_factory.GetMessages([text_format.Parse(SCHEMA, descriptor_pb2.FileDescriptorProto())])[
    "tf.Example"
]
CLASSES = ["007", "été chaud", "猫"]
QUICK = {"num_epochs": 1, "batch_size": 4, "threads": 1}


def pictures(count, seed):
    """(PNG file, label), sorted by label."""
    images, labels = examples(count, (8, 8, 3), len(CLASSES), seed)
    files = [io.BytesIO() for _ in images]
    for image, file in zip(images, files, strict=True):
        Image.fromarray(image).save(file, "PNG")
    return sorted(
        ((file.getvalue(), int(label)) for file, label in zip(files, labels, strict=True)), key=lambda p: p[1]
    )


TRAIN, VALIDATION = pictures(12, seed=0), pictures(6, seed=1)


def write_folders(folder):
    """Gives the rows of a table of the same files."""
    rows = []
    for split, members in {"train": TRAIN, "val": VALIDATION}.items():
        for number, (content, label) in enumerate(members):
            name = f"{split}/{CLASSES[label]}/{number:02}, à.JPG"
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            rows.append([name, CLASSES[label], split])
    return rows


def write_records(path, members, keys=("image", "label")):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for content, label in members:
            example = Example()
            for key, values in {keys[0]: [content], keys[1]: [label], "size": [8, 8], "w": [0.5]}.items():
                getattr(example.features.feature[key], type(values[0]).__name__).value.extend(values)
            RecordWriter(file).write(example.SerializeToString())


def write_upstride(folder):
    shards = {"train_0": TRAIN[:5], "train_1": TRAIN[5:], "test_0": TRAIN, "validation_0": VALIDATION}
    splits = {}
    for name, members in shards.items():
        write_records(folder / f"{name}.tfrecord", members)
        split = splits.setdefault(name[:-2], {"num_examples": 99, "tfrecord_files": []})
        split["tfrecord_files"].append(f"{name}.tfrecord")
    (folder / "dataset_info.yaml").write_text(yaml.dump({"class_names": CLASSES, "splits": splits}))
    return folder


def write_tfds(folder, test=VALIDATION, **changes):
    splits = []
    for split, shards in {"train": [TRAIN[:5], TRAIN[5:]], "test": [test]}.items():
        for number, members in enumerate(shards):
            name = f"pets-{split}.tfrecord-{number:05}-of-{len(shards):05}"
            write_records(folder / name, members, ("photo", "kind"))
        splits.append({"name": split, "shardLengths": [str(len(members)) for members in shards]})
    splits[0]["filepathTemplate"] = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
    keys = {"tuple": {"items": [{"featureKey": "photo"}, {"featureKey": "kind"}]}}
    info = {"name": "pets", "description": "🐈", "splits": splits, "supervisedKeys": keys}
    (folder / "dataset_info.json").write_text(json.dumps(info | changes))
    (folder / "kind.labels.txt").write_text("\n".join(CLASSES) + "\n")
    return folder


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
    assert [line for line in lines if "été" in line] == ['warning: photos/val has no picture of "été chaud"']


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
