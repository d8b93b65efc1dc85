"""What is left out or may be misread is said."""

import json

import pytest
from PIL import Image

TINY = {"model__name": "mnist_cnn", "model__input_size": 8, "num_epochs": 1}


@pytest.fixture
def photos(tmp_path):
    def make(*folders, size=(8, 8)):
        for folder in folders:
            (tmp_path / "photos" / folder).mkdir(parents=True)
            for i in range(3):
                Image.new("RGB", size, (80 * i, 0, 0)).save(tmp_path / "photos" / folder / f"{i}.jpg")
        return tmp_path / "photos"

    return make


def test_a_class_is_the_same_in_either_form_of_its_accents(gradus, photos):
    run = gradus.train(photos("train/caf\xe9", "train/tea", "val/cafe\u0301", "val/tea"), **TINY)
    assert run.config["data"]["classes"] == ["caf\xe9", "tea"]


def test_unread_formats_are_named_by_check_and_by_predict(gradus, photos):
    folder = photos("a", "b", "a/@eaDir")
    (folder / "c/2024").mkdir(parents=True)
    (folder / "c/2024/x.odt").touch()
    checked = gradus("check", folder, "--model.name=mnist_cnn", "--model.input_size=8", "--json")
    assert "x.odt" in json.loads(checked.stdout)["notes"][0]
    predicted = gradus("predict", gradus.train(folder, **TINY).folder, folder)
    assert "x.odt" in predicted.stderr
    assert len(predicted.stdout.splitlines()) == 6


def test_a_column_that_may_hold_the_splits_is_noted(gradus, photos):
    table = photos("a", "b") / "labels.csv"
    rows = [f"{name}/{i}.jpg,{name},{i == 0}" for name in "ab" for i in range(3)]
    table.write_text("\n".join(["file,label,fold", *rows]))
    assert "fold" in gradus.train(table, **TINY).stdout


def test_a_camera_jpeg_needs_room_only_at_the_scale_that_is_decoded(gradus, photos):
    run = gradus.train(photos("a", "b", size=(6000, 4000)), **TINY, memory_limit="100MiB")
    assert list(run.checkpoints) == [1]


def test_weights_keep_their_transforms_at_their_own_size_and_warn_at_another(gradus, photos):
    folder = photos("a", "b")
    own = "[{resize: [8, 8]}, {normalize: {mean: 0.5, std: 0.5}}]"
    first = gradus.train(folder, **TINY, data__train_transforms=own)
    assert gradus.train(folder, **TINY, model__weights=first.export).config["data"] == first.config["data"]
    other = gradus("train", folder, f"--model.weights={first.export}", "--model.input_size=9")
    assert "but the weights expect" in other.stderr


def test_int8_says_that_it_needs_the_data(gradus, photos):
    folder = photos("a", "b")
    run = gradus.train(folder, **TINY)
    folder.rename(gradus.folder / "moved")
    assert "calibrated on the training data" in gradus.fails("export", run.folder, "--precision=int8")
