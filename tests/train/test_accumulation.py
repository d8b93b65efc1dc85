"""However an update is cut into steps or threads, it is the same update."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from harness import CONFIGS, assert_close, assert_same_run, identical, public_data, relative_distance


def cut(batch, steps):
    return {"batch_size": batch, "gradient_accumulation_steps": steps}


@pytest.mark.parametrize(
    "optimizer", ["{name: sgd}", "{name: adamw, learning_rate: 0.001, weight_decay: 0.1}"]
)
def test_steps_of_8_8_and_3_make_the_update_of_19(gradus, data, optimizer):
    common = {"data__source": data(19), "num_epochs": 2, "optimizer": optimizer}
    assert_close(gradus.train(**common, **cut(8, 3)).weights, gradus.train(**common, **cut(19, 1)).weights)


def test_an_epoch_ends_its_last_update_and_carries_nothing_over(gradus, data):
    common = {
        "data__source": data(80),
        "num_epochs": 2,
        "log_every_steps": 1,
        "schedule__name": "warmup_cosine",
    }
    accumulated, plain = gradus.train(**common, **cut(8, 4)), gradus.train(**common, **cut(32, 1))
    assert plain.logged("step", "examples") == [32, 32, 16] * 2
    rates = plain.logged("step", "learning_rate")
    assert accumulated.logged("step", "learning_rate") == list(np.repeat(rates, [4, 4, 2] * 2))
    assert_close(accumulated.weights, plain.weights)


def test_accumulated_batch_norm_is_ghost_batch_norm_and_says_so(gradus, data):
    common = {"data__source": data(64, shape=(8, 8, 3)), "model__name": "resnet20", "num_epochs": 1}
    accumulated = gradus.train(**common, **cut(8, 4))
    assert "statistics are taken over 8 examples, not the update's 32" in accumulated.stdout
    assert accumulated.weights["bn1.num_batches_tracked"] == 8
    assert_close(accumulated.weights, gradus.train(**common, **cut(32, 1), model__norm_group=8).weights)
    plain = gradus.train(**common, **cut(32, 1))
    with pytest.raises(AssertionError):
        assert_close(accumulated.weights, plain.weights)
    spanning = gradus.train(**common, **cut(8, 4), model__norm_group=32)
    assert_close(spanning.weights, plain.weights)


def test_the_steps_of_a_norm_group_log_and_stop_together(gradus, data):
    common = {"data__source": data(76, shape=(8, 8, 3)), "model__name": "resnet20", "model__norm_group": 16}
    common |= cut(8, 4) | {"log_every_steps": 3}
    whole = gradus.train(**common, num_train_steps=13)
    assert "the 2 steps of a norm group run, log and stop together" in whole.stdout
    assert whole.logged("step", "step") == [4, 6, 10, 12]
    assert whole.logged("train", "examples") == [76, 32]
    assert max(gradus.train(**common, num_train_steps=5, run_dir="cut").checkpoints) == 6
    resumed = gradus.train(**common, num_train_steps=13, run_dir="cut")
    assert identical(resumed.weights, whole.weights)
    assert_close(whole.weights, gradus.train(**common | cut(32, 1), num_train_steps=4).weights)


def test_with_frozen_statistics_the_cut_does_not_matter(gradus, data):
    folder = data(160, shape=(8, 8, 3))
    start = gradus.train(folder, model__name="resnet20", num_epochs=1)
    common = {"model__weights": start.export, "model__freeze_statistics": True, "num_epochs": 1}
    common |= {"optimizer__name": "sgd", "schedule__name": "constant"}
    accumulated = gradus.train(folder, **common, **cut(8, 4))
    assert_close(accumulated.weights, gradus.train(folder, **common, **cut(32, 1)).weights)
    moved = {name for name, x in accumulated.weights.items() if not np.array_equal(x, start.weights[name])}
    assert {name.split(".")[-1] for name in moved} == {"weight", "bias"}
    assert {"conv1.weight", "bn1.weight"} <= moved


def test_the_schedule_the_decay_and_the_average_act_once_an_update(gradus, data):
    common = {"data__source": data(96), "num_epochs": 3, "ema__decay": 0.8, "optimizer__weight_decay": 0.5}
    common["schedule"] = "{name: warmup_cosine, warmup_epochs: 1}"
    runs = [gradus.train(**common, **cut(32 // k, k), log_every_steps=k) for k in (4, 1)]
    assert runs[0].logged("step", "learning_rate") == runs[1].logged("step", "learning_rate")
    accumulated, plain = (load_file(max(run.checkpoints.values())) for run in runs)
    assert accumulated["state.ema.updates"] == 9
    assert_close(accumulated, plain)


def test_one_clip_on_the_whole_gradient(gradus, data):
    common = {"data__source": data(96), "num_epochs": 1, "optimizer": "{clip_norm: 0.05, learning_rate: 0.5}"}
    accumulated = gradus.train(**common, **cut(8, 4), log_every_steps=4)
    plain = gradus.train(**common, **cut(32, 1), log_every_steps=1)
    assert min(plain.logged("step", "gradient_norm")) > 0.1
    assert_close(accumulated.logged("step", "gradient_norm"), plain.logged("step", "gradient_norm"))
    assert_close(accumulated.weights, plain.weights)


def test_logged_losses_agree_line_by_line(gradus, data):
    runs = [gradus.train(data(128), num_epochs=2, log_every_steps=k, **cut(32 // k, k)) for k in (1, 2, 4)]
    assert len(runs[0].logged("step", "loss")) == 8
    for run in runs[1:]:
        assert_close(run.logged("step", "loss"), runs[0].logged("step", "loss"))


def test_a_run_that_stops_inside_an_update_goes_on_inside_it(gradus, data):
    common = {"data__source": data(64, shape=(8, 8, 3)), "model__name": "resnet20", **cut(8, 4)}
    common |= {"num_epochs": 2, "log_every_steps": 5}
    stopped = gradus.train(**common, num_train_steps=6, run_dir="cut")
    assert load_file(stopped.checkpoints[6])["state.pending.fc.weight"].any()
    assert_same_run(gradus.train(**common, run_dir="cut"), gradus.train(**common))


@pytest.mark.parametrize(
    "other", [cut(8, 4), {"threads": 1}, {"threads": 5}, {"device": "reference"}], ids=str
)
def test_dropout_augmentation_and_drop_last_do_not_depend_on_the_cut(gradus, data, other):
    common = {
        "data__source": data(90),
        "num_epochs": 2,
        "batch_size": 32,
        "model__dropout": 0.3,
        "threads": 2,
    }
    common["data"] = "{drop_last: true, train_transforms: [{pad: 1}, {random_crop: 8}, flip]}"
    assert_close(gradus.train(**common | other).weights, gradus.train(**common).weights)


def test_a_run_that_ends_inside_an_update_exports_the_last_whole_one(gradus, data):
    common = {"data__source": data(64, shape=(8, 8, 3)), "model__name": "resnet20", **cut(8, 2)}
    stopped = gradus.train(**common, num_train_steps=3)
    assert "ends inside an update" in stopped.stdout
    assert identical(stopped.weights, gradus.train(**common, num_train_steps=2).weights)


def test_the_accumulation_recipe_on_mnist(gradus):
    recipe = [public_data("mnist"), "--config", CONFIGS / "mnist_accumulation.yaml", "--steps_per_eval=0"]
    recipe.append("--config.log_every_steps=1")
    start = gradus.train(*recipe, num_train_steps=1, learning_rate=0)
    whole = gradus.train(*recipe, "--config.num_train_steps=10")
    halves = gradus.train(
        *recipe,
        "--config.batch_size=16",
        "--config.gradient_accumulation_steps=2",
        "--config.num_train_steps=20",
    )
    assert_close(np.reshape(halves.logged("step", "loss"), (10, 2)).mean(1), whole.logged("step", "loss"))
    assert relative_distance(halves.weights, whole.weights, start.weights) < 1e-4
    assert_close(halves.weights, whole.weights)
