import fcntl
import json
import os
import pty
import re
import subprocess

import numpy as np
import pytest
from safetensors import safe_open

from harness import BIN, CONFIGS, assert_close, identical, public_data


def test_with_no_arguments_it_learns_shapes(gradus):
    lines = gradus("train").stdout.splitlines()
    (folder,) = (gradus.folder / "runs").iterdir()
    assert re.fullmatch(r"mnist_cnn-shapes-[0-9a-f]{8}", folder.name)
    printed = [line for line in lines if line.startswith(("train ", "eval "))]
    logged = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    heads = {"step": "train steps: {step}", "train": "train epoch: {epoch}", "eval": "eval epoch: {epoch}"}
    assert printed == [
        heads[line["kind"]].format(**line)
        + f", loss: {line['loss']:.4f}, accuracy: {100 * line['accuracy']:.2f}"
        for line in logged
    ]
    assert logged[-1]["kind"] == "eval"
    assert logged[-1]["accuracy"] > 0.9


def test_the_mnist_recipe_reaches_98_5_percent(gradus):
    run = gradus.train(public_data("mnist"), "--config", CONFIGS / "mnist.yaml")
    assert run.logged("train", "examples") == [937 * 64] * 5
    assert run.logged("eval", "accuracy")[-1] >= 0.985


def test_the_cifar_recipe_learns(gradus):
    run = gradus.train(
        public_data("cifar10-small"), "--config", CONFIGS / "cifar10_resnet20.yaml", num_epochs=3
    )
    assert (
        run.logged("eval", "accuracy")[-1] > 0.25
    )  # Chance is 0.1. benchmarks/learning_curve.py compares with PyTorch.


def test_evaluation_counts_each_image_once_at_any_batch_size(gradus, data):
    common = {"data__source": data(64, 103, shape=(8, 8, 3)), "model__name": "resnet20"}
    trained = gradus.train(**common, batch_size=16, num_epochs=2)
    # The only step is half an update, so the weights that are evaluated are those that were loaded.
    idle = {"model__weights": trained.export, "gradient_accumulation_steps": 2, "num_train_steps": 1}
    common["data__source"] = data(512, 103, shape=(8, 8, 3))
    for batch in (1, 10, 64, 256):
        run = gradus.train(**common, **idle, batch_size=batch)
        assert run.logged("eval", "examples") == [103]
        assert run.logged("eval", "accuracy") == trained.logged("eval", "accuracy")[-1:]
        assert_close(run.logged("eval", "loss"), trained.logged("eval", "loss")[-1:])
        assert identical(run.weights, trained.weights)


@pytest.mark.parametrize("steps", [1, 2])
def test_a_last_example_alone_in_its_norm_group_is_left_out(gradus, data, steps):
    folder = data(17, shape=(4, 4, 3))
    run = gradus.train(
        folder, model__name="resnet20", batch_size=8, gradient_accumulation_steps=steps, num_epochs=2
    )
    assert "leaves out its last example" in run.stdout
    assert run.logged("train", "examples") == [16, 16]
    assert all(np.isfinite(tensor).all() for tensor in run.weights.values())
    assert gradus.train(folder, batch_size=8, num_epochs=1).logged("train", "examples") == [17]


def test_the_summary_gives_the_threads_and_the_reason(gradus, data):
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cpus)})
    try:
        output = gradus.train(data()).stdout
    finally:
        os.sched_setaffinity(0, cpus)
    assert re.search(r"1 thread \((the CPUs that this process may run on|a cgroup quota .*)\)", output)
    assert "3 threads (the threads setting)" in gradus.train(data(), threads=3).stdout


def test_the_length_settings(gradus, data):
    run = gradus.train(
        data(32, 20), batch_size=8, num_epochs=1, num_train_steps=6, steps_per_eval=2, log_every_steps=5
    )
    assert [(line["kind"], line["step"], line["epoch"], line["examples"]) for line in run.metrics] == [
        ("train", 4, 1, 32),
        ("eval", 4, 1, 16),
        ("step", 5, 2, 40),
        ("train", 6, 2, 16),
        ("eval", 6, 2, 16),
    ]
    assert gradus.train(data(), steps_per_eval=0).logged("eval", "loss") == []


def test_the_seed_decides_the_run(gradus, data):
    first = gradus.train(data(), seed=1)
    assert identical(first.weights, gradus.train(data(), seed=1).weights)
    assert not identical(first.weights, gradus.train(data(), seed=2).weights)


def test_the_export_describes_itself(gradus, data):
    run = gradus.train(data(classes=2), data__classes='["a, \\"b\\"", 猫]', num_epochs=3)
    with safe_open(run.export, "np") as file:
        metadata = file.metadata()
    assert (metadata["gradus_format"], metadata["step"]) == ("2", "3")
    assert json.loads(metadata["classes"]) == ['a, "b"', "猫"]
    settings = json.loads(metadata["settings"])
    assert settings["model"] | {"weights": None} == run.config["model"]
    assert settings["data"].items() <= run.config["data"].items()


def test_the_default_folder_follows_the_identity_of_the_run(gradus, data):
    def folder(*arguments):
        return gradus("train", *arguments).stdout.splitlines()[0]

    first = folder(data())
    assert folder(data(name="moved/data"), "--threads=1", "--num_epochs=6", "--seed=0") == first
    assert folder(data(), "--seed=1") != first
    assert folder(data(33)) != first


def test_a_folder_that_holds_something_else_is_refused(gradus, data):
    folder, other = data(), data(33, name="other")
    run = gradus.train(folder, run_dir="mine")
    message = gradus.refuses(folder, run_dir="mine", seed=1, learning_rate=0.5)
    assert "seed (0 there, 1 here), optimizer.learning_rate (0.01 there, 0.5 here)" in message
    assert "differs in the data" in gradus.refuses(other, run_dir="mine")
    assert gradus.train(folder, run_dir="mine").metrics == run.metrics
    assert "holds the weights of step 5" in gradus.refuses(folder, run_dir="mine", num_epochs=1)
    lock = os.open(run.folder, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    assert "in use by another process" in gradus.refuses(folder, run_dir="mine")
    os.close(lock)

    (gradus.folder / "config.yaml").write_text("seed: 1\n")
    assert "would write over its config.yaml" in gradus.refuses(folder, run_dir=".")
    assert "cannot be used as a folder" in gradus.refuses(folder, run_dir="config.yaml/run")


@pytest.mark.parametrize("batch", [16, 32], ids=["in training", "in evaluation"])
def test_a_run_that_diverges_fails_and_exports_nothing(gradus, data, batch):
    process = gradus(
        "train", data(), "--learning_rate=1e30", f"--batch_size={batch}", "--run_dir=run", status=1
    )
    assert re.search(r"^error: step \d+: the .*loss .*is not finite", process.stderr, re.MULTILINE)
    assert not list((gradus.folder / "run/export").iterdir())


def test_the_progress_bar_shows_on_a_terminal_only(gradus, data):
    assert gradus.train(data()).stderr == ""
    reader, terminal = pty.openpty()
    subprocess.run(
        [BIN / "gradus", "train", data()],
        cwd=gradus.folder,
        stdout=subprocess.PIPE,
        stderr=terminal,
        check=True,
    )
    shown = os.read(reader, 1 << 16).decode()
    os.close(reader)
    os.close(terminal)
    assert re.search(r"\[=* *\] step 1/5, [\d,]+ images/s, \d+:\d\d left", shown)
