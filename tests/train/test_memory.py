"""A memory limit holds for the whole process, and changes an update by rounding alone."""

import re

import pytest
from PIL import Image

from harness import assert_close, examples, identical, relative_distance, write_idx

MIB = 2**20


@pytest.fixture
def large(data):
    """About 600 MiB at once, with a shorter last step."""
    common = {"data__source": data(120, shape=(8, 8, 3)), "model__input_size": 96, "model__name": "resnet20"}
    return common | {"batch_size": 64, "num_epochs": 1, "threads": 2}


@pytest.mark.parametrize(
    ("group", "way"), [(8, "in micro-batches of 16 examples"), (64, "some activations are computed twice")]
)
def test_a_step_that_does_not_fit_is_divided_and_stays_the_same(gradus, large, group, way):
    common = large | {"model__norm_group": group, "num_train_steps": 1}
    start = gradus.train(**common, optimizer__learning_rate=0).weights
    free, limited = gradus.train(**common), gradus.train(**common, memory_limit="330MiB")
    assert way in limited.stdout
    assert way not in free.stdout
    assert relative_distance(limited.weights, free.weights, start) < 1e-3
    assert_close(limited.weights, free.weights)
    assert_close(limited.logged("eval", "loss"), free.logged("eval", "loss"))


@pytest.mark.parametrize(
    "settings",
    [
        {"memory_limit": "2GiB"},
        {"memory_limit": "330MiB"},
        {"memory_limit": "330MiB", "model__norm_group": 8},
        {"memory_limit": "2GiB", "model__name": "resnet56", "model__input_size": 32, "threads": 8},
        {"memory_limit": "220MiB", "model__name": "resnet56", "model__input_size": 32, "threads": 8},
        {"memory_limit": "450MiB", "model__name": "resnet18", "optimizer__name": "adamw", "ema__decay": 0.9},
    ],
)
def test_the_peak_is_known_beforehand_and_stays_under_the_limit(gradus, large, settings):
    run = gradus.measure(**large | settings | {"num_epochs": 2})  # The second finds every program compiled.
    assert run.peak < run.planned <= run.limit
    assert run.planned == pytest.approx(run.peak, rel=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        {"model__name": "mnist_cnn", "threads": 1},
        {"model__name": "mnist_cnn", "threads": 8},
        {"model__name": "resnet20"},
        {"model__name": "efficientnet_b0", "precision": "bf16"},
    ],
)
def test_the_plan_of_a_small_run_has_room_for_the_code(gradus, data, settings):
    run = gradus.measure(data(48, shape=(32, 32, 3)), **{"num_epochs": 2, "threads": 2} | settings)
    assert run.peak < run.planned


def test_where_nothing_fits_the_error_gives_a_limit_that_does(gradus, large):
    message = gradus.refuses(**large, memory_limit="50MiB")
    assert "allows 52,428,800" in message
    assert "model.norm_group" in message
    needed = int(re.search(r"([\d,]+) bytes", message)[1].replace(",", ""))
    gradus.train(**large, memory_limit=f"{needed + 2 * MIB}B", num_train_steps=1)


def test_a_resumed_run_keeps_its_plan_or_says_that_it_does_not(gradus, large):
    common = large | {"model__norm_group": 8, "memory_limit": "330MiB", "steps_per_eval": 0}
    gradus.train(**common, num_train_steps=1, run_dir="cut")
    resumed = gradus.train(**common, run_dir="cut")
    assert "memory plan" not in resumed.stdout
    unbroken = gradus.train(**common)
    assert identical(resumed.weights, unbroken.weights)
    roomier = gradus.train(**common | {"memory_limit": "2GiB", "num_epochs": 2}, run_dir="cut")
    assert "the memory plan has changed" in roomier.stdout


def test_evaluation_takes_smaller_batches_under_a_limit(gradus, large):
    run = gradus.train(**large, num_train_steps=1)
    free = gradus.evaluate(run.folder)
    assert_close(gradus.evaluate(run.folder, "--memory_limit=50MiB")["loss"], free["loss"])
    assert "are needed" in gradus.fails("eval", run.folder, "--memory_limit=5MiB")


def test_a_run_resumes_under_the_least_limit_that_it_starts_under(gradus, large):
    common = large | {"model__input_size": 32, "batch_size": 16, "ema__decay": 0.9}
    message = gradus.refuses(**common, memory_limit="1MiB")
    common["memory_limit"] = re.search(r"\((\d+) MiB\) are needed", message)[1] + "MiB"
    gradus.train(**common, num_train_steps=1, run_dir="cut")
    assert "memory plan" not in gradus.train(**common, num_train_steps=2, run_dir="cut").stdout


def test_a_prime_number_of_validation_images_is_planned_for(gradus):
    folder = write_idx(gradus.folder / "data", examples(512, (32, 32, 3)), examples(509, (32, 32, 3)))
    settings = {"data__source": folder, "batch_size": 512, "model__freeze": "[conv1, bn1, 'layer*']"}
    assert gradus.measure(**settings, num_epochs=1, threads=2, memory_limit="115MiB").peak < 115


@pytest.mark.usefixtures("from_scratch")
def test_large_pictures_are_planned_for(gradus):
    for name in ("train/a/1", "train/b/1", "val/a/1", "val/b/1"):
        (gradus.folder / "photos" / name).parent.mkdir(parents=True)
        Image.new("RGB", (3000, 2000)).save(gradus.folder / f"photos/{name}.png")
    run = gradus.measure("photos", model__input_size=32, num_epochs=1, threads=2)
    assert run.peak < run.planned


@pytest.mark.parametrize("limit", [100, 200])
def test_planning_a_deep_model_stays_under_the_limit(gradus, data, limit):
    arguments = [
        data(8, shape=(32, 32, 3)),
        "--model.name=upstride/PdartsCIFAR",
        "--batch_size=8",
        "--threads=2",
    ]
    process, peak = gradus.peak_of("train", *arguments, f"--memory_limit={limit}MiB", status=2)
    assert "are needed" in process.stderr
    assert peak < limit
