"""A bad picture counts for nothing, and pictures that go away stop a run without costing it."""

import re
import shutil
import time

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

from harness import assert_close, assert_same_run, checkpoints, identical, read_until
from pictures import write_photos

pytestmark = pytest.mark.usefixtures("from_scratch")

SMALL = {"model__name": "resnet20", "model__factor": 4, "threads": 1}


@pytest.fixture
def photos(tmp_path):
    write_photos(tmp_path / "photos/val", {"a": 4, "b": 4}, seed=1)
    return write_photos(tmp_path / "photos/train", {"a": 16, "b": 16}).parent


@pytest.mark.parametrize(
    ("ranks", "settings"),
    [
        (1, {}),
        (2, {}),
        (1, {"device": "xla"}),
        (1, {"model__algebra": "complex", "model__algebra_norm": "whitening"}),
    ],
    ids=["plain", "ranks", "xla", "whitening"],
)
def test_a_run_with_bad_files_equals_one_without_them(gradus, photos, ranks, settings):
    common = SMALL | settings | {"data__source": photos, "num_epochs": 1, "data__shuffle": False}
    clean = gradus.train(**common)
    (photos / "train/a/003_empty.png").touch()
    (photos / "train/b/cut.png").write_bytes((photos / "train/b/000.png").read_bytes()[:100])
    spoilt = (gradus.on(ranks) if ranks > 1 else gradus).train(**common)
    assert spoilt.stderr.count("it is left out") == 2
    assert_close(load_file(spoilt.checkpoints[1]), load_file(clean.checkpoints[1]))
    assert_close(spoilt.weights, clean.weights)


def test_an_update_of_bad_files_alone_moves_nothing(gradus, photos):
    for name in ("001a", "001b"):
        (photos / f"train/a/{name}.png").touch()
    settings = {"batch_size": 2, "data__shuffle": False, "checkpoint": "{every_steps: 1, keep: 0}"}
    run = gradus.train(photos, **SMALL, **settings, optimizer__weight_decay=0.1, num_train_steps=3)
    assert identical(load_file(run.checkpoints[1]), load_file(run.checkpoints[2]))


@pytest.fixture
def long(photos):
    return SMALL | {
        "data__source": photos,
        "batch_size": 4,
        "gradient_accumulation_steps": 2,
        "num_epochs": 100,
    }


def interrupt(gradus, settings, spoil):
    """Spoils the data under a run. Gives its stderr and its exit status."""
    with gradus.started(**settings, run_dir="cut") as process:
        read_until(process, "eval epoch: 2")
        spoil()
        return process.communicate(timeout=120)[1], process.returncode


@pytest.mark.parametrize(("ranks", "folder"), [(1, "train/b"), (1, "val"), (2, "train/b")])
def test_a_folder_that_vanishes_stops_the_run_until_it_is_back(gradus, photos, long, ranks, folder):
    job = gradus.on(ranks) if ranks > 1 else gradus
    stderr, status = interrupt(job, long, lambda: (photos / folder).rename(gradus.folder / "away"))
    assert status == 1
    assert re.search(rf"(16|8) pictures that could be read at the start have gone.*photos/{folder}", stderr)
    assert f"goes on from step {max(checkpoints(gradus.folder / 'cut'))};" in stderr
    assert not (gradus.folder / "cut/export/model.onnx").exists()
    (gradus.folder / "away").rename(photos / folder)
    assert_same_run(job.train(**long, run_dir="cut"), job.train(**long))


def test_a_short_outage_is_waited_out(gradus, photos, long):
    def hide_for_a_second():
        (photos / "train").rename(gradus.folder / "away")
        time.sleep(1)
        (gradus.folder / "away").rename(photos / "train")

    assert interrupt(gradus, long, hide_for_a_second)[1] == 0
    assert_same_run(gradus.train(**long, run_dir="cut"), gradus.train(**long))


def test_the_run_goes_on_without_lost_pictures_as_its_message_says(gradus, photos, long):
    def lose_two():
        (photos / "train/a/001.png").unlink()
        (photos / "train/b/002.png").write_bytes(bytes((photos / "train/b/002.png").stat().st_size))

    stderr, _ = interrupt(gradus, long, lose_two)
    step = max(checkpoints(gradus.folder / "cut"))
    assert "--data.skip_missing" in gradus.refuses(**long, run_dir="cut")
    assert "--data.skip_missing --run_dir=cut" in stderr
    run = gradus.train(**long, data__skip_missing=True, run_dir="cut")
    assert f"resumed:    at step {step}," in run.stdout
    assert "goes on without 2 of its 40 pictures" in run.stdout
    assert run.logged("train", "examples")[-1] == 30
    assert "needs a run" in gradus.refuses(**long, data__skip_missing=True)


@pytest.mark.parametrize("source", [".", "labels.csv"])
def test_the_run_goes_on_without_a_whole_class(gradus, source):
    photos = write_photos(gradus.folder / "three", {"a": 10, "b": 10, "c": 10})
    rows = [f"{file.relative_to(photos)},{file.parent.name}" for file in photos.glob("*/*")]
    (photos / "labels.csv").write_text("\n".join(["file,label", *rows]))
    gradus.train(photos / source, **SMALL, num_epochs=1, run_dir="run")
    (photos / "a").rename(gradus.folder / "away")
    run = gradus.train(photos / source, **SMALL, num_epochs=2, data__skip_missing=True, run_dir="run")
    assert "goes on without 10 of its 30 pictures" in run.stdout
    assert run.config["data"]["classes"] == ["a", "b", "c"]


def test_eval_refuses_when_no_validation_file_can_be_read(gradus, photos):
    write_photos(photos / "train", {"a": 50, "b": 50})
    run = gradus.train(photos, num_epochs=1)
    for file in photos.glob("val/*/*"):
        file.write_bytes(b"")
    assert "none of its 8 validation images can be read" in gradus.fails("eval", run.folder)


@pytest.mark.parametrize("name", ["000.png", "007.png", "007.webp", "007.tif", "007.jpg"])
def test_a_picture_that_does_not_fit_the_memory_limit_is_refused_by_name(gradus, photos, name):
    small = gradus.train(photos, num_epochs=1)
    Image.new("RGB", (6000, 6000), "red").save(
        photos / "train/a" / name, progressive=True, compression="tiff_lzw"
    )
    limited = ["--memory_limit=100MiB", "--threads=2"]
    for command in (["train", photos], ["check", photos], ["predict", small.folder, photos]):
        process, peak = gradus.peak_of(*command, *limited, status=2)
        assert f"{name}: is too large" in process.stdout + process.stderr
        assert peak < 100
    assert (
        gradus.measure(photos, num_epochs=1, memory_limit="1GiB", threads=2).logged("train", "examples")[0]
        >= 32
    )


def test_large_pictures_take_turns_within_the_limit(gradus, photos):
    Image.fromarray(np.zeros((3500, 3500), np.uint8)).save(photos / "train/a/001a.png")
    for copy in "bcdefg":
        shutil.copy(photos / "train/a/001a.png", photos / f"train/a/001{copy}.png")
    run = gradus.measure(photos, num_epochs=2, data__shuffle=False, threads=8, memory_limit="150MiB")
    assert run.peak < 150
    assert run.logged("train", "examples") == [39, 39]


def test_a_few_bytes_that_claim_a_huge_canvas_are_a_bad_file(gradus, photos):
    run = gradus.train(photos, num_epochs=1)
    Image.new("P", (1, 1)).save(gradus.folder / "bomb.gif")
    gif = (gradus.folder / "bomb.gif").read_bytes()
    (gradus.folder / "bomb.gif").write_bytes(gif[:6] + (22000).to_bytes(2, "little") * 2 + gif[10:])
    process, peak = gradus.peak_of("predict", run.folder, "bomb.gif", status=2)
    assert "bomb.gif: cannot be read as GIF: it claims 22,000 x 22,000 pixels" in process.stdout
    assert peak < 100
