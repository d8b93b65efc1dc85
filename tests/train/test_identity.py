"""A run knows its data and its first weights by their content."""

import json
import os
import re
import shutil
import subprocess
import sys
import time

import pytest
from PIL import Image
from safetensors.numpy import save_file

from harness import BIN, examples, write_idx
from pictures import write_photos

pytestmark = pytest.mark.usefixtures("from_scratch")


@pytest.fixture
def photos(tmp_path):
    """All the files have one size, and the two classes have the same names."""
    return write_photos(tmp_path / "photos", {"a": 20, "b": 20}, ending="bmp")


def swap(first, second):
    first.rename(first.with_name("swapped"))
    second.rename(first)
    first.with_name("swapped").rename(second)


def folder_of(process):
    return re.search("run folder: +(.*)", process.stdout)[1]


def test_swapped_class_folders_are_other_data(gradus, photos):
    gradus.train(photos, num_epochs=1, run_dir="run")
    first = folder_of(gradus("train", photos, "--num_epochs=1"))
    swap(photos / "a", photos / "b")
    assert "differs in the data" in gradus.fails("train", photos, "--run_dir=run")
    second = gradus("train", photos, "--num_epochs=1")
    assert (folder_of(second), "resumed" in second.stdout) == (first + "-2", False)
    assert folder_of(gradus("train", photos, "--num_epochs=1")) == first + "-2"
    swap(photos / "a", photos / "b")
    assert folder_of(gradus("train", photos, "--num_epochs=1")) == first


def test_other_pixels_in_array_files_are_other_data(gradus, data):
    gradus.train(data(), num_epochs=1, run_dir="run")
    write_idx(gradus.folder / "data", examples(32, seed=5))
    assert "differs in the data" in gradus.refuses("data", run_dir="run")


def test_overwritten_weights_are_another_run_and_missing_ones_are_not(gradus, data):
    weights = gradus.train(data(), num_epochs=1).weights
    save_file(weights, gradus.folder / "start.safetensors")
    common = {"data__source": data(), "model__weights": "start.safetensors", "run_dir": "run"}
    gradus.train(**common, num_epochs=1)
    (gradus.folder / "start.safetensors").unlink()
    assert "resumed:" in gradus.train(**common, num_epochs=2).stdout
    save_file({name: 2 * value for name, value in weights.items()}, gradus.folder / "start.safetensors")
    assert "differs in the content of model.weights" in gradus.refuses(**common)


def bytes_read_by(gradus, *arguments):
    """A process's count of bytes includes those of the children that it has waited for."""
    script = (
        "import subprocess, sys; subprocess.run(sys.argv[1:]); print(open('/proc/self/io').read().split()[1])"
    )
    command = [sys.executable, "-c", script, BIN / "gradus", *arguments]
    process = subprocess.run(command, cwd=gradus.folder, env=gradus.env, capture_output=True, text=True)
    return int(process.stdout.split()[-1]), process.stderr


def test_a_later_start_reads_only_the_files_that_have_changed(gradus):
    photos = write_photos(gradus.folder / "photos", {"a": 300, "b": 300}, side=256, ending="bmp")
    total = sum(file.stat().st_size for file in photos.glob("*/*"))
    command = ["train", photos, "--model.input_size=8", "--batch_size=2", "--num_train_steps=1"]
    command += ["--recipe=scratch", "--steps_per_eval=0", "--run_dir=run"]
    time.sleep(0.1)
    assert bytes_read_by(gradus, *command)[0] > total
    assert bytes_read_by(gradus, *command)[0] < total / 4

    file = photos / "b/123.bmp"
    before = file.stat()
    file.write_bytes(file.read_bytes()[:100_000] + b"edit" + file.read_bytes()[100_004:])
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    count, stderr = bytes_read_by(gradus, *command)
    assert count < total / 4
    assert "differs in the data" in stderr


def test_eval_never_scores_what_the_run_trained_on(gradus, photos):
    run = gradus.train(photos, num_epochs=1)
    held_out = gradus.evaluate(run.folder)
    assert held_out["examples"] == 4
    for file in photos.glob("*/*"):
        file.rename(file.with_stem("renamed " + file.stem))
    for model in (run.folder, run.export, run.checkpoints[1]):
        assert gradus.evaluate(model)["loss"] == pytest.approx(held_out["loss"])
    Image.new("RGB", (8, 8)).save(photos / "a/new.png")
    photos.rename(gradus.folder / "moved")
    result = gradus.evaluate(run.folder, "moved")
    assert result["examples"] == 5
    assert any(re.match("left out, .*trained on.*: 36 images", note) for note in result["notes"])


def test_a_training_picture_that_was_edited_or_moved_to_validation_is_not_scored(gradus, photos):
    run = gradus.train(photos, num_epochs=1)
    for file in photos.glob("*/*"):
        Image.open(file).rotate(180).save(file)
    assert gradus.evaluate(run.folder)["examples"] == 4

    split = write_photos(gradus.folder / "split/train", {"a": 4, "b": 4}).parent
    write_photos(split / "val", {"a": 2, "b": 2}, seed=1)
    run = gradus.train(split, num_epochs=1)
    (split / "train/a/003.png").rename(split / "val/a/moved.png")
    assert gradus.evaluate(run.folder)["examples"] == 4


def test_training_pictures_are_scored_only_when_asked_for(gradus, photos):
    run = gradus.train(photos, num_epochs=1, data__val_fraction=0)
    assert "has no image that the model was not trained on" in gradus.fails("eval", run.folder)
    result = gradus.evaluate(run.folder, "--data.val_split=train")
    assert result["examples"] == 40
    assert "the model was trained on 40 of these images, which flatters its score" in result["notes"]


def test_without_the_list_of_examples_changed_data_is_still_held_out(gradus, photos):
    run = gradus.train(photos, num_epochs=1)
    (run.folder / "examples.bin").unlink()
    Image.new("RGB", (8, 8)).save(photos / "a/new.png")
    assert gradus.evaluate(run.folder)["examples"] == 4


@pytest.mark.parametrize("source", ["other", "other/labels.csv"])
def test_eval_scores_the_classes_that_other_data_shares(gradus, photos, source):
    run = gradus.train(photos, num_epochs=1)
    other = write_photos(gradus.folder / "other", {"b": 5, "zebra": 3}, seed=1)
    rows = [f"{file.relative_to(other)},{file.parent.name}" for file in other.glob("*/*")]
    (other / "labels.csv").write_text("\n".join(["file,label", *rows]))
    result = gradus.evaluate(run.folder, source)
    assert [one["examples"] for one in result["classes"]] == [0, 5]
    assert 'the model does not have: 3 images of "zebra"' in json.dumps(result["notes"]).replace("\\", "")
    shutil.rmtree(other / "b")
    (other / "labels.csv").unlink()
    assert "has none of the model's classes" in gradus.fails("eval", run.folder, "other")


def test_renamed_class_folders_are_never_matched_by_their_place_in_the_alphabet(gradus, photos):
    run = gradus.train(photos, num_epochs=1)
    (photos / "a").rename(photos / "zebra")
    assert [one["examples"] for one in gradus.evaluate(run.folder)["classes"]] == [0, 2]
    (photos / "b").rename(photos / "yak")
    assert "has none of the model's classes" in gradus.fails("eval", run.folder)


def test_training_pictures_in_another_format_are_not_scored(gradus, photos):
    run = gradus.train(photos, num_epochs=1)
    for file in list(photos.glob("*/*")):
        Image.open(file).save(file.with_suffix(".png"))
        file.unlink()
    assert "has no image that the model was not trained on" in gradus.fails("eval", run.folder)


def test_an_export_outside_its_run_knows_its_data_after_a_change(gradus, photos):
    export = gradus.train(photos, num_epochs=1).export.rename(gradus.folder / "moved.safetensors")
    Image.new("RGB", (8, 8)).save(photos / "a/new.png")
    assert gradus.evaluate(export, photos)["examples"] == 4
    assert (
        gradus.evaluate(export, write_photos(gradus.folder / "other", {"a": 9, "b": 9}, seed=1))["examples"]
        == 18
    )
