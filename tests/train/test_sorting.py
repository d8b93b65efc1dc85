"""What `predict --sort-into` and `embed` write."""

import csv
import json
import shutil

import numpy as np
import pytest

from harness import Gradus, assert_close
from pictures import write_photos

NAMES = ["../up", "/root", "_unsure", "A", "a", ".."]
FOLDERS = ["_.._up", "_root", "_unsure-2", "A", "a-2", "_.."]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    gradus = Gradus(tmp_path_factory.mktemp("sorting"))
    write_photos(gradus.folder / "photos", dict.fromkeys("abcdef", 10))
    return gradus.train("photos", recipe="scratch", imgsz=8, batch=10, epochs=20, lr=0.02)


@pytest.fixture
def photos(gradus, trained):
    return shutil.copytree(trained.folder.parent / "photos", gradus.folder / "photos")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_picture_is_copied_once_into_its_classs_folder(gradus, trained, photos):
    before = contents(photos)
    command = [
        "predict",
        trained.folder,
        "photos",
        "--sort-into=in/sorted",
        f"--data.classes={json.dumps(NAMES)}",
    ]
    lines = [
        json.loads(line) for line in gradus(*command, "--min-confidence=0.5", "--json").stdout.splitlines()
    ]
    assert len({line["label"] for line in lines}) > 3
    expected = {
        (
            "_unfamiliar/" * bool(line["unfamiliar"]) or "_unsure/" * line["unsure"],
            FOLDERS[NAMES.index(line["label"])],
            (gradus.folder / line["path"]).read_bytes(),
        )
        for line in lines
    }
    copies = contents(gradus.folder / "in")
    assert len(copies) == 60
    assert {(str(path.parent), content) for path, content in copies.items()} == {
        (f"sorted/{apart}{folder}", content) for apart, folder, content in expected
    }
    gradus(*command, "--min-confidence=0.5")
    assert (contents(gradus.folder / "in"), contents(photos)) == (copies, before)


def test_sorting_overwrites_nothing_and_follows_no_link(gradus, trained, photos):
    command = ["predict", trained.folder, "photos/a/000.png", "--sort-into=sorted", "--min-confidence=1"]
    gradus(*command)
    [copy] = (gradus.folder / "sorted").rglob("*.png")
    copy.write_text("mine")
    gradus(*command)
    assert copy.read_text() == "mine"
    assert copy.with_name("000-2.png").read_bytes() == (photos / "a/000.png").read_bytes()
    shutil.rmtree(copy.parent)
    copy.parent.symlink_to(photos / "b")
    assert "is a link" in gradus.fails(*command)


def test_sorting_inside_the_searched_folder_does_not_read_its_own_copies(gradus, trained, photos):
    command = ["predict", trained.folder, "photos", "--sort-into=photos/sorted"]
    assert gradus(*command).stdout == gradus(*command).stdout
    assert "has no use here" in gradus.fails(*command, "--weights", trained.export)


def test_int8_is_checked_on_other_images_than_calibrate_it(gradus, trained, photos):
    write_photos(gradus.folder / "few", dict.fromkeys("abcdef", 5), seed=1)
    process = gradus("export", trained.folder, "few", "--precision=int8", "--output=a.onnx")
    assert "on 15 training images" in process.stderr
    assert "of 15 images that did not calibrate it" in process.stdout
    assert "warning: 15 images cannot show" in process.stderr


def test_embed_writes_what_the_classifier_reads(gradus, trained, photos):
    (photos / "a/005.png").write_text("broken")
    assert "a/005.png" in gradus("embed", trained.folder, "photos", "--output=out/x.npy", status=2).stderr
    features = np.load(gradus.folder / "out/x.npy")
    with open(gradus.folder / "out/x.paths.csv") as file:
        paths = [row["path"] for row in csv.DictReader(file)]
    assert (features.dtype, features.shape, len(paths)) == (np.float32, (59, 256), 59)
    lines = gradus("predict", trained.folder, *paths, "--json").stdout.splitlines()
    logits = features @ trained.weights["fc2.weight"].T + trained.weights["fc2.bias"]
    odds = np.exp(logits - logits.max(1, keepdims=True))
    assert_close(odds / odds.sum(1, keepdims=True), [json.loads(line)["probabilities"] for line in lines])
    assert ".npy" in gradus.fails("embed", trained.folder, "photos")


def test_an_onnx_file_is_named_as_such(gradus, trained, photos):
    for command in ("eval", "predict"):
        assert "is an ONNX file" in gradus.fails(command, trained.folder / "export/model.onnx", "photos")
