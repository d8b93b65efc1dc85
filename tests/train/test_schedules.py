"""Optimizers and schedules in a run: their state, their errors, and the learning-rate finder."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

from harness import as_arguments, assert_same_run


def test_a_constant_loss_halves_the_rate_after_each_ten_epochs(gradus, data):
    run = gradus.train(data(), num_epochs=22, learning_rate=1e-20, schedule="{name: plateau, factor: 0.5}")
    assert run.logged("train", "learning_rate") == [1e-20] * 11 + [5e-21] * 10 + [2.5e-21]


@pytest.mark.parametrize(
    "optimizer",
    ["name: nadam, lookahead_period: 5", "name: radam", "name: adadelta", "rate_in_momentum: true"],
)
def test_a_run_resumes_bit_for_bit_on_a_plateau(gradus, misleading_data, optimizer):
    settings = {"optimizer": f"{{{optimizer}}}", "schedule": "{name: plateau, patience: 2, min_delta: 9}"}
    settings |= {"batch_size": 8, "gradient_accumulation_steps": 2}
    unbroken = gradus.train(misleading_data, num_epochs=6, **settings)
    assert len(set(unbroken.logged("train", "learning_rate"))) == 3
    for steps in (9, 12, -1):
        resumed = gradus.train(
            misleading_data, num_epochs=6, num_train_steps=steps, run_dir="cut", **settings
        )
    assert_same_run(resumed, unbroken)


def test_each_optimizer_saves_its_own_defaults(gradus, data):
    saved = gradus.train(data(), num_epochs=1, optimizer__name="adadelta").config["optimizer"]
    assert (saved["epsilon"], saved["rho"]) == (1e-6, 0.9)
    saved = gradus.train(data(), num_epochs=1, optimizer="{name: adagrad, epsilon: 1e-8}").config["optimizer"]
    assert saved["epsilon"] == 1e-8


def test_a_setting_without_effect_is_noted(gradus, data):
    stdout = gradus.train(data(), num_epochs=1, optimizer__amsgrad=True, schedule__milestones="[1]").stdout
    assert "optimizer.amsgrad has no effect on sgd" in stdout
    assert "schedule.milestones has no effect on a constant schedule" in stdout
    assert stdout.count("has no effect") == 2


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ("", "a multi_step schedule needs at least one milestone"),
        ("milestones: [3, 2]", "schedule.milestones: the milestones are not in ascending order"),
        ("milestones: [2, -3]", "give a list, each a number from 0"),
        ("milestones: [2, 3], learning_rates: [1]", "has 1 rates for 2 milestones"),
    ],
)
def test_milestones_that_do_not_fit_are_refused(gradus, data, schedule, cause):
    assert cause in gradus.refuses(data(), schedule=f"{{name: multi_step, {schedule}}}")


def curve_of(svg):
    points = ElementTree.parse(svg).find(".//{http://www.w3.org/2000/svg}polyline").get("points")
    return np.float64([point.split(",") for point in points.split()])


def find_rate(gradus, data, **settings):
    settings |= {"schedule__name": "lr_finder", "batch_size": 8, "log_every_steps": 1, "run_dir": "run"}
    stdout = gradus("train", data, *as_arguments(settings)).stdout
    lines = map(json.loads, (gradus.folder / "run/metrics.jsonl").read_text().splitlines())
    return stdout, [line for line in lines if line["kind"] == "step"]


def test_the_finder_stops_where_the_smoothed_loss_takes_off_and_draws_it(gradus, data):
    # Without batch norm, all units may die before the loss takes off.
    settings = {"num_train_steps": 201, "optimizer__name": "adam", "model__name": "resnet20"}
    stdout, steps = find_rate(gradus, data(), **settings)
    losses, rates = (np.array([step[key] for step in steps]) for key in ("loss", "learning_rate"))
    np.testing.assert_allclose(rates, 1e-6 * 1e7 ** (np.arange(len(steps)) / 200))
    weights = [0.7 ** np.arange(k, -1, -1) for k in range(len(steps))]
    smooth = np.array([np.average(losses[: len(weight)], weights=weight) for weight in weights])
    assert list(smooth > 4 * np.minimum.accumulate(losses)) == [False] * (len(steps) - 1) + [True]
    assert f"lowest, {losses.min():.4f}, at a rate of {rates[losses.argmin()]:.3g}" in stdout
    assert not (gradus.folder / "run/export/model.safetensors").exists()

    plot = gradus.folder / "run/lr_finder.svg"
    across, down = curve_of(plot).T
    share = (across[down.argmax()] - across.min()) / np.ptp(across)
    assert share == pytest.approx(losses.argmin() / (len(steps) - 1), abs=0.03)

    drawn = plot.read_bytes()
    plot.unlink()
    assert find_rate(gradus, gradus.folder / "data", **settings)[1] == steps
    assert plot.read_bytes() == drawn


def test_the_finder_draws_a_single_update(gradus, data):
    find_rate(gradus, data(), num_train_steps=1)
    (point,) = curve_of(gradus.folder / "run/lr_finder.svg")
    assert np.isfinite(point).all()
