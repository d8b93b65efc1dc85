"""A resumed run takes what the user did not give from its saved config."""

import re

import pytest
import yaml

from harness import assert_same_run
from pictures import write_photos

CHOICES = {"batch_size": 8, "seed": 3, "optimizer__name": "adam", "model__factor": 4, "num_epochs": 3}


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_folder_alone_resumes_a_run(gradus, data, ranks):
    job = gradus.on(ranks) if ranks > 1 else gradus
    job.train(data(), **CHOICES, num_train_steps=5, run_dir="run")
    assert_same_run(job.train(run_dir="run"), job.train(data(), **CHOICES))


def test_what_is_given_must_still_agree(gradus, data):
    gradus.train(data(), **CHOICES, run_dir="run")
    assert "seed (3 there, 4 here)" in gradus.refuses(data(), seed=4, run_dir="run")


@pytest.mark.usefixtures("from_scratch")
def test_a_further_class_is_other_data(gradus):
    photos = write_photos(gradus.folder / "photos", {"a": 5, "b": 5})
    gradus.train(photos, num_epochs=1, run_dir="run")
    write_photos(photos, {"c": 5})
    assert "differs in the data" in gradus.refuses(photos, run_dir="run")


def test_a_run_under_a_default_name_outlives_a_change_of_the_defaults(gradus, data):
    """What a release with another default rate would have left is made by giving that rate, and hiding it."""
    command = ["train", data(), "--batch_size=8", "--num_epochs=1"]
    today = gradus.folder / re.search("run folder: +(.*)", gradus(*command).stdout)[1]
    marker = (today / "run.json").read_text()
    today.rename(gradus.folder / "today")
    gradus(*command, "--learning_rate=0.02", "--run_dir=runs/earlier")
    (gradus.folder / "runs/earlier/run.json").write_text(marker)

    assert "resumed:    at step 4, from runs/earlier" in gradus(*command, "--num_epochs=2").stdout
    config = yaml.safe_load((gradus.folder / "runs/earlier/config.yaml").read_text())
    assert config["optimizer"]["learning_rate"] == 0.02
