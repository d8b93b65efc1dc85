"""Writes the same pictures as each kind of source. TensorBoard frames the records, and Python's protobuf
serialises them."""

import io
import json

import yaml
from google.protobuf import descriptor_pb2, message_factory, text_format
from PIL import Image
from tensorboard.summary.writer.record_writer import RecordWriter

from harness import examples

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


def png_of(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


def pictures(count, seed):
    """(PNG file, label), sorted by label."""
    images, labels = examples(count, (8, 8, 3), len(CLASSES), seed)
    return sorted(zip(map(png_of, images), map(int, labels), strict=True), key=lambda p: p[1])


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
