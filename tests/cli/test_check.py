import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image

from harness import as_arguments, examples, public_data, write_idx
from pictures import scene

SMALL = as_arguments({"model__name": "mnist_cnn", "model__input_size": 16, "batch_size": 4, "num_epochs": 2})


@pytest.fixture
def photos(gradus):
    for split, counts in {"train": (3, 5), "val": (2, 1)}.items():
        for name, count in zip(("<b>", "猫"), counts, strict=True):
            (folder := gradus.folder / "photos" / split / name).mkdir(parents=True)
            for i in range(count):
                Image.fromarray(scene(120, 150, seed=10 * count + i)).save(folder / f"{i}.png")
    return gradus.folder / "photos"


def check(gradus, *arguments, status=0):
    return json.loads(gradus("check", *arguments, "--json", status=status).stdout)


def test_it_tells_what_training_would_and_writes_only_the_sheet(gradus, photos):
    before = gradus.files()
    result = check(gradus, "photos", *SMALL)
    assert gradus.files().keys() - before.keys() == {gradus.folder / "gradus-samples.png"}
    assert not (gradus.folder / "runs").exists()
    assert (result["classes"], result["train_examples"], result["val_examples"]) == (["<b>", "猫"], 8, 3)
    assert (result["train_counts"], result["val_counts"]) == ([3, 5], [2, 1])
    assert result["bad_files"] == result["duplicates"] == []
    assert result["estimated_seconds"] > 0
    run = gradus.train("photos", *SMALL)
    assert result["parameters"] == sum(weight.size for weight in run.weights.values())
    planned = int(re.search(r"memory: +(\d+) MiB", run.stdout)[1])
    assert result["peak_memory_bytes"] / 2**20 == pytest.approx(planned, abs=2)


def test_every_bad_file_is_listed(gradus, photos):
    cut, empty, link, page = (
        f"photos/{name}.jpg" for name in ("train/<b>/cut", "train/猫/empty", "train/猫/link", "val/猫/page")
    )
    Image.fromarray(scene(120, 150)).save(gradus.folder / cut)
    (gradus.folder / cut).write_bytes((gradus.folder / cut).read_bytes()[:-200])
    (gradus.folder / empty).touch()
    (gradus.folder / link).symlink_to("gone.jpg")
    (gradus.folder / page).write_text("<!DOCTYPE html>")
    gradus.env["LC_ALL"] = "C"
    assert check(gradus, "photos", *SMALL, "--data.strict", status=2)["bad_files"] == [cut, empty, link, page]
    process = gradus("check", "photos", *SMALL, status=2)
    assert process.stderr == "error: check: 4 of 15 files cannot be read\n  fix: remove or replace them\n"
    for path, cause in {cut: "cut short", empty: "is empty", link: "cannot be read", page: "HTML"}.items():
        [line] = [line for line in process.stdout.splitlines() if path in line]
        assert cause in line


def test_a_copy_in_validation_is_found_however_it_was_saved(gradus, photos):
    original = photos / "train/猫/4.png"
    picture, exif = Image.open(original), Image.Exif()
    exif[0x112] = 6
    shutil.copy(original, photos / "val/<b>/a.png")
    picture.save(photos / "val/猫/b.jpg", quality=60)
    picture.resize((100, 80)).save(photos / "val/猫/c.webp")
    picture.transpose(Image.Transpose.ROTATE_90).save(photos / "val/猫/d.jpg", exif=exif)
    picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(photos / "val/猫/mirrored.png")
    assert check(gradus, "photos", *SMALL)["duplicates"] == [
        {"train": "photos/train/猫/4.png", "val": f"photos/val/{name}"}
        for name in ("<b>/a.png", "猫/b.jpg", "猫/c.webp", "猫/d.jpg")
    ]


def test_of_real_photos_just_the_copies_are_found(gradus):
    originals = sorted(public_data("flowers").rglob("*.jpg"))
    for number, path in enumerate(originals):
        link = gradus.folder / "photos" / ("train", "val")[number % 2] / path.parent.name / path.name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    copied = originals[::10]
    for path in copied:
        picture = Image.open(path)
        smaller = picture.resize((picture.width * 2 // 3, picture.height * 2 // 3))
        smaller.save(gradus.folder / "photos/val" / path.parent.name / f"copy-{path.name}", quality=60)
    pairs = {(one["train"], one["val"]) for one in check(gradus, "photos", *SMALL)["duplicates"]}
    assert pairs == {
        (f"photos/train/{path.parent.name}/{path.name}", f"photos/val/{path.parent.name}/copy-{path.name}")
        for path in copied
    }


def test_the_sheet_has_a_row_for_each_class_as_the_model_gets_it(gradus):
    images, labels = examples(16, (8, 8, 3), classes=2)
    write_idx(gradus.folder / "data", (images, labels), (images[5:6], labels[5:6]))
    transforms = "--data.train_transforms=[{flip: 1}, {normalize: {mean: [0.1, 0.5, 0.9], std: 0.2}}]"
    result = check(gradus, "data", transforms, "--data.val_transforms=[]", "--output=sheet.png")
    assert result["duplicates"] == [{"train": "example 6", "val": "example 1"}]
    sheet = np.asarray(Image.open(gradus.folder / "sheet.png"))
    assert sheet.shape == (4 + 2 * 132, 4 + 8 * 132, 3)
    for i, image in enumerate(images):
        cell = sheet[4 + i % 2 * 132 :, 4 + i // 2 * 132 :][:128:16, :128:16]
        np.testing.assert_array_equal(cell, image[:, ::-1])


@pytest.mark.parametrize("output", ["labels.csv", "nowhere/sheet.png"])
def test_a_wrong_output_is_refused(gradus, output):
    assert gradus.fails("check", "--output", output).startswith("error: --output: ")
