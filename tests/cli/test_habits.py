"""What users of other trainers type, and what they read."""

import re
import shlex

import pytest

from pictures import write_photos


def test_short_names_set_their_settings_and_the_run_ends_with_a_command_that_works(gradus):
    write_photos(gradus.folder / "my 'photos", {"a": 5, "b": 5})
    words = ["--model", "resnet20", "--lr", "0.25", "--epochs", "1", "--batch", "4", "--imgsz", "12"]
    run = gradus.train("my 'photos", *words, run_dir="a run")
    config = run.config
    assert (config["optimizer"]["learning_rate"], config["num_epochs"], config["batch_size"]) == (0.25, 1, 4)
    assert (config["model"]["name"], config["model"]["input_size"]) == ("resnet20", [12, 12])
    program, *command = shlex.split(run.stdout.splitlines()[-1].removeprefix("next: "))
    assert program == "gradus"
    assert "%" in gradus(*command).stdout
    tuned = gradus.train("my 'photos", "--weights", run.export, "--epochs=1")
    assert tuned.config["model"]["weights"] == str(run.export)


@pytest.mark.parametrize("option", ["--model", "--model.name"])
def test_a_name_on_the_hub_as_the_model_stands_for_its_weights(gradus, data, option):
    folder = data()
    assert gradus.refuses(folder, option, "owner/some_net") == gradus.refuses(
        folder, "--weights=owner/some_net"
    )


@pytest.mark.parametrize(
    ("words", "suggestion"),
    [
        ("train --batch-size=2", "batch_size"),
        ("train --learning-rate=2", "optimizer.learning_rate"),
        ("train --model=restnet18", "resnet18"),
        ("train --model=resnet81", "resnet18"),
        ("train --epoch 3", "--epochs"),
        ("predict run a.jpg --sort_into x", "--sort-into"),
        ("serve run --prot=1", "--port"),
        ("predcit", "predict"),
        ("train --workers=2", None),
        ("train --banana", None),
        ("train --model=yolov8n", None),
        ("train --data.train_transforms=[mosaic]", None),
        ("frobnicate", None),
    ],
)
def test_a_suggestion_is_made_only_when_it_is_close(gradus, words, suggestion):
    message = gradus.fails(*words.split())
    assert re.findall(r"did you mean (\S+)\?", message) == ([suggestion] if suggestion else [])
    assert "resnet56" not in message


def test_each_help_fits_a_screen(gradus):
    overview = gradus("--help").stdout
    pages = {name: gradus(name, "--help").stdout for name in re.findall(r"^  gradus (\w+)", overview, re.M)}
    assert {"train", "predict", "serve", "embed"} <= pages.keys()
    for page in [overview, *pages.values()]:
        assert len(page.splitlines()) <= 23
        assert max(map(len, page.splitlines())) <= 80, page
    assert re.findall(r"--[\w-]+", pages["predict"])[:3] == ["--top", "--min-confidence", "--sort-into"]
