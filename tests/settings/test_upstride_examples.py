"""The example configs of UpStride's classification-api, run as they are."""

import json

import numpy as np
import onnxruntime
import pytest
import yaml
from PIL import Image
from safetensors.numpy import load_file

from harness import cifar, cifar_bytes, identical, public_data
from pictures import load
from searches import scalars, write_search_records
from sources import png_of, write_records


def shared_config(name):
    return public_data("../spec/upstride-configs") / name


def assert_trains_resumes_and_exports(gradus, config, location, name, pixels):
    def train(epochs):
        return gradus("train", "--yaml_config", config, *location, "--num_epochs", epochs)

    train(2)
    whole = load_file(gradus.folder / "runs/export" / name / "model.safetensors")
    (gradus.folder / "runs").rename(gradus.folder / "whole")
    train(1)
    second = train(2).stdout
    assert "train epoch: 2" in second
    assert "train epoch: 1" not in second
    export, logs = gradus.folder / "runs/export" / name, gradus.folder / "runs/logs" / name
    assert identical(load_file(export / "model.safetensors"), whole)
    assert yaml.safe_load((logs / "conf.yml").read_text())["num_epochs"] == 2
    for split in ("train", "validation"):
        assert [step for step, _ in scalars(logs / split)["epoch_loss"]] == [0, 1]
    scored = gradus.evaluate(gradus.folder / "runs/checkpoints" / name)
    assert scored["accuracy"] == pytest.approx(scalars(logs / "validation")["epoch_accuracy"][-1][1])
    image = np.float32(pixels).transpose(2, 0, 1)[None] / 255
    logits = onnxruntime.InferenceSession(export / "model.onnx").run(None, {"image": image})[0][0]
    return second, np.exp(logits) / np.exp(logits).sum()


def predicted(gradus, name, path):
    """In fp32, as the export computes."""
    return json.loads(
        gradus("predict", f"runs/checkpoints/{name}", path, "--precision=fp32", "--json").stdout
    )["probabilities"]


def test_the_nested_example_runs_on_cifar(gradus):
    images, labels = cifar(160)
    (gradus.folder / "data").mkdir()
    (gradus.folder / "data/data_batch_1.bin").write_bytes(cifar_bytes(images[:136], labels[:136]))
    (gradus.folder / "data/test_batch.bin").write_bytes(cifar_bytes(images[136:], labels[136:]))
    Image.fromarray(images[0]).save(gradus.folder / "one.png")
    name = "ResNet20CIFAR_tensorflow_factor1_NHWC"
    stdout, probabilities = assert_trains_resumes_and_exports(
        gradus, shared_config("cifar10_resnet20.yml"), ["--dataloader.data_dir", "data"], name, images[0]
    )
    assert "292,874" in stdout
    assert probabilities == pytest.approx(predicted(gradus, name, "one.png"), abs=1e-4)


def test_the_flat_example_runs_on_records_of_photos(gradus):
    photos, folder = public_data("flowers"), gradus.folder / "elsewhere/flowers"
    classes = sorted(path.name for path in (photos / "train").iterdir())
    for split, source, count in [("train", "train", 7), ("validation", "val", 2)]:
        files = [
            (path, label)
            for label, name in enumerate(classes)
            for path in sorted((photos / source / name).iterdir())[:count]
        ]
        write_records(folder / f"{split}_0.tfrecord", [(path.read_bytes(), label) for path, label in files])
    splits = {split: {"tfrecord_files": [f"{split}_0.tfrecord"]} for split in ("train", "validation")}
    (folder / "dataset_info.yaml").write_text(
        yaml.dump({"name": "flowers", "class_names": classes, "splits": splits})
    )
    name, photo = "MobileNetV2_tensorflow_factor2_mp", files[0][0]
    pixels = load([{"center_resized_crop": {"size": 160, "antialias": False}}], photo)[0]
    _, probabilities = assert_trains_resumes_and_exports(
        gradus,
        shared_config("folder_mobilenet_flat.yml"),
        ["--dataloader.data_dir", "elsewhere"],
        name,
        pixels,
    )
    assert probabilities == pytest.approx(predicted(gradus, name, photo), abs=1e-4)


def test_the_search_example_runs_on_records_of_cifar(gradus):
    members = [(png_of(image), int(label)) for image, label in zip(*cifar(24), strict=True)]
    splits = {"train_weights": members[:12], "train_arch": members[12:18], "test": members[18:]}
    write_search_records(gradus.folder / "data/cifar10_search", splits, list("abcdefghij"))
    config = shared_config("fbnetv2_search.yml")
    process = gradus("search", "--yaml_config", config, "--dataloader.data_dir", "data", "--num_epochs", 11)
    assert process.stderr == ""
    assert "2,555,930" in process.stdout
    assert (
        process.stdout.count("Architecture updated, Epoch 10,")
        == process.stdout.count("Architecture updated")
        == 1
    )
    alphas = json.loads(
        (gradus.folder / "runs/logs/FBNet_MobileNetV2CIFAR_tensorflow/alpha.json").read_text()
    )
    assert sum(map(len, alphas["10"].values())) == 99
    assert len(yaml.safe_load((gradus.folder / "runs/found.yml").read_text())) == 18
