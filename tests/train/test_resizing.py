"""Progressive resizing."""

import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

import torch_models
from harness import assert_close, assert_same_run, examples, identical, write_idx

SMALL = {"model__name": "resnet20", "batch_size": 8, "data__train_transforms": "[]"}
COLOR = {"shape": (12, 12, 3)}


def test_training_batches_are_resized_as_in_pytorch_and_validation_is_not(gradus):
    images, labels = examples(8, (14, 10, 3))
    folder = write_idx(gradus.folder / "data", (images, labels), (images, labels))
    settings = SMALL | {"learning_rate": 0, "model__num_classes": 10, "num_epochs": 3}
    run = gradus.train(folder, resizing__scales="[0.4, 1.3, 1.0005]", **settings)
    assert "1 epoch at 5 x 4, then 1 epoch at 18 x 13, then 1 epoch at 14 x 10" in run.stdout

    model = torch_models.CifarResNet()
    model.load_state_dict(load_file(run.export))
    x, y = torch.tensor(images).permute(0, 3, 1, 2) / 255, torch.tensor(labels).long()
    assert_close(run.logged("eval", "loss")[-1], functional.cross_entropy(model.eval()(x), y).item())
    batches = [functional.interpolate(x, size, mode="bilinear") for size in ((5, 4), (18, 13), (14, 10))]
    losses = [functional.cross_entropy(model.train()(batch), y).item() for batch in batches]
    assert_close(run.logged("train", "loss"), losses)


def test_the_last_phase_takes_the_rest_of_the_epochs(gradus, data):
    settings = SMALL | {"resizing": "{scales: [0.5, 1], portions: [0.7, 0.3]}", "num_epochs": 100}
    with gradus.started(
        data(8, **COLOR), model__input_size=224, **settings | {"data__train_transforms": "[{resize: 224}]"}
    ) as process:
        line = next(line for line in process.stdout if line.startswith("resizing:"))
    assert "70 epochs at 112 x 112, then 30 epochs at 224 x 224" in line


@pytest.mark.parametrize("reset", [False, True])
def test_a_run_resumes_bit_for_bit_inside_and_between_phases(gradus, data, reset):
    settings = SMALL | {"resizing": f"{{scales: [0.5, 1], reset_optimizer: {reset}}}", "num_epochs": 4}
    settings |= {"gradient_accumulation_steps": 1 + reset, "checkpoint": "{every_steps: 1, keep: 0}"}
    folder = data(16, **COLOR)
    unbroken = gradus.train(folder, **settings)
    resumed = gradus.train(folder, run_dir="cut", **settings)
    for last in (5, 4, 3):
        for step, path in resumed.checkpoints.items():
            if step > last:
                path.unlink()
        resumed = gradus.train(folder, run_dir="cut", **settings)
        assert f"resumed:    at step {last}" in resumed.stdout
        assert_same_run(resumed, unbroken)


def test_a_fresh_phase_is_a_new_run_from_those_weights(gradus, data):
    folder = data()
    settings = {"batch_size": 8, "data__shuffle": False, "optimizer": "{name: adam, lookahead_period: 5}"}
    settings |= {"schedule": "{name: plateau, patience: 1, min_delta: 9}", "num_epochs": 3}
    settings |= {"early_stopping": "{patience: 3, min_delta: 9}"}
    second = gradus.train(folder, model__weights=gradus.train(folder, **settings).export, **settings)
    both = gradus.train(
        folder, resizing="{scales: [1, 1], reset_optimizer: true}", **settings | {"num_epochs": 6}
    )
    assert identical(both.weights, second.weights)
    assert both.logged("train", "learning_rate") == pytest.approx([0.01, 0.01, 0.001] * 2)


def test_an_early_stop_ends_the_run_and_not_only_the_phase(gradus, data):
    resizing, stopping = "{scales: [1, 1], reset_optimizer: true}", "{patience: 2, min_delta: 9}"
    run = gradus.train(data(), resizing=resizing, early_stopping=stopping, num_epochs=6)
    assert run.logged("eval", "epoch") == [1, 2, 3]


@pytest.mark.parametrize(
    ("resizing", "cause"),
    [
        ("scales: [0.5, 1]", "mnist_cnn was built for 8 x 8 pixels and cannot run at 4 x 4"),
        ("scales: [0.1]", "0.1 leaves nothing of 8 x 8 pixels"),
        ("scales: [1, 1], portions: [1]", "has 1 parts, but resizing.scales has 2"),
        ("scales: [1, 1], portions: [0.5, 0.4]", "the portions add up to 0.9"),
    ],
)
def test_phases_that_do_not_fit_are_refused(gradus, data, resizing, cause):
    assert cause in gradus.refuses(data(), resizing=f"{{{resizing}}}")


def test_the_memory_plan_holds_for_the_largest_phase(gradus, data):
    settings = SMALL | {
        "batch_size": 32,
        "model__norm_group": 4,
        "num_epochs": 2,
        "resizing__scales": "[0.5, 4]",
    }
    run = gradus.measure(data(shape=(24, 24, 3)), **settings, memory_limit="200MiB")
    assert "in micro-batches of" in run.stdout
    assert run.peak < 200


def test_a_phase_without_epochs_takes_no_memory(gradus, data):
    common = {"data__source": data(32, shape=(32, 32, 3)), "batch_size": 32, "num_epochs": 1}
    plain, resized = gradus.measure(**common), gradus.measure(**common, resizing__scales=[3, 1])
    assert "0 epochs at 96 x 96" in resized.stdout
    assert resized.planned < 1.1 * plain.planned
