"""A run has one result, which is validated, exported, reported and loaded."""

import json
import re
import signal

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from safetensors.torch import load_file as load_torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import torch_models
from harness import assert_close, examples, identical, metadata_of, read_until, write_idx
from pictures import write_photos


def result_line(run):
    return re.search("^result: (.*)", run.stdout, re.M)[1]


def model_of(checkpoint, prefix=""):
    tensors = load_file(checkpoint)
    return {name: tensors[prefix + name] for name in tensors if not name.startswith("state.")}


@pytest.mark.parametrize("decay", [None, 0.5])
def test_after_an_early_stop_the_best_checkpoint_is_the_result(gradus, misleading_data, decay):
    stopping = {"early_stopping__patience": 2, "checkpoint__best_by": "loss", "num_epochs": 20}
    run = gradus.train(misleading_data, batch_size=8, ema__decay=decay, **stopping)
    losses, accuracies = run.logged("eval", "loss"), run.logged("eval", "accuracy")
    best = int(np.argmin(losses))
    assert best < len(losses) - 1
    assert identical(run.weights, model_of(run.checkpoints[4 * best + 4], "state.ema." if decay else ""))
    assert f"(epoch {best + 1}, step {4 * best + 4}), accuracy: {100 * accuracies[best]:.2f}" in result_line(
        run
    )
    assert ("moving average" in result_line(run), "best" in result_line(run)) == (bool(decay), True)
    assert f", step {4 * best + 4}), trained on" in (run.folder / "report.html").read_text()
    assert_close(gradus.evaluate(run.folder)["loss"], losses[best])
    assert gradus.evaluate(run.folder, "--use=last")["loss"] > losses[best]

    gradus("export", run.folder, "--output=again.onnx")
    assert (gradus.folder / "again.onnx").read_bytes() == (run.folder / "export/model.onnx").read_bytes()
    assert gradus("export", run.folder, "--use=last").stdout.endswith("model-last.onnx\n")
    picture = write_photos(gradus.folder / "new", {"a": 1})
    assert gradus("predict", run.folder, picture).stdout == gradus("predict", run.export, picture).stdout


@pytest.mark.parametrize(
    "change", [{"steps_per_eval": 0, "num_epochs": 4}, {"checkpoint__best_by": "accuracy", "num_epochs": 2}]
)
def test_a_best_checkpoint_that_can_no_longer_be_compared_is_not_the_result(gradus, misleading_data, change):
    settings = {
        "early_stopping__patience": 9,
        "checkpoint__best_by": "loss",
        "num_epochs": 2,
        "run_dir": "run",
    }
    first = gradus.train(misleading_data, batch_size=8, **settings)
    assert not identical(first.weights, first.last_weights)
    run = gradus.train(misleading_data, batch_size=8, **settings | change)
    assert identical(run.weights, run.last_weights)


def test_the_moving_average_is_validated_and_exported(gradus, data):
    run = gradus.train(data(), batch_size=8, ema__decay=0.9, num_epochs=2)
    assert identical(run.weights, model_of(run.checkpoints[8], "state.ema."))
    assert result_line(run).startswith("the moving average (epoch 2")
    for model in (run.folder, run.export, run.checkpoints[8]):
        assert_close(gradus.evaluate(model)["loss"], run.logged("eval", "loss")[-1])


def test_before_its_first_update_the_moving_average_is_the_weights(gradus, data):
    common = {"data__source": data(), "batch_size": 8, "gradient_accumulation_steps": 2, "num_train_steps": 1}
    plain, averaged = gradus.train(**common), gradus.train(**common, ema__decay=0.9)
    assert identical(averaged.weights, plain.weights)
    assert_close(averaged.logged("eval", "loss"), plain.logged("eval", "loss"))


@pytest.mark.parametrize("decay", [None, 0.5])
def test_untrained_statistics_are_measured_as_update_bn_does(gradus, data, decay):
    common = {"model__name": "resnet20", "batch_size": 16, "data__shuffle": False, "num_epochs": 2}
    run = gradus.train(data(48, shape=(8, 8, 3)), **common, ema__decay=decay)
    model = torch_models.build("resnet20")
    model.load_state_dict(load_torch(run.export))
    images = torch.tensor(examples(48, (8, 8, 3))[0]).permute(0, 3, 1, 2) / 255
    torch.optim.swa_utils.update_bn(images.split(16), model)
    stored = load_file(run.checkpoints[6])
    for name, expected in model.state_dict().items():
        if ".running_" in name:
            assert_close(run.weights[name], expected)
            assert not np.allclose(stored[name], expected)
    assert_close(gradus.evaluate(run.folder)["loss"], run.logged("eval", "loss")[-1])
    gradus("export", run.folder, "--use=last", "--output=last.safetensors")
    assert identical(load_file(gradus.folder / "last.safetensors"), run.last_weights)


def test_running_statistics_serve_once_they_have_settled_or_if_they_came_with_weights(gradus, data):
    common = {"data__source": data(280, shape=(8, 8, 3)), "model__name": "resnet20", "model__factor": 8}
    settled = gradus.train(**common, batch_size=2, num_epochs=1)
    tuned = gradus.train(
        **common, model__weights=settled.export, model__freeze_statistics=False, num_epochs=1
    )
    for run in (settled, tuned):
        assert identical(run.weights, run.last_weights)
        assert_close(gradus.evaluate(run.folder, "--use=last")["loss"], run.logged("eval", "loss")[-1])


def test_slow_statistics_are_measured_however_long_the_run_is(gradus, data):
    settings = {
        "model__name": "upstride/ResNet20CIFAR",
        "model__factor": 16,
        "batch_size": 2,
        "num_epochs": 1,
    }
    run = gradus.train(data(3000, shape=(8, 8, 3)), **settings)
    assert not identical(run.weights, run.last_weights)


@pytest.mark.parametrize("model", ["upstride/MobileNetV3Small", "upstride/ResNet101"])
def test_a_model_with_slow_statistics_validates_as_it_trains(gradus, model):
    arrays = examples(32, (32, 32, 3), classes=2)
    settings = {"model__name": model, "model__factor": 4, "optimizer__name": "adam", "learning_rate": 0.003}
    run = gradus.train(
        write_idx(gradus.folder / "data", arrays, arrays), **settings, batch_size=32, num_epochs=12
    )
    assert all(loss < 100 for loss in run.logged("eval", "loss"))
    assert gradus.evaluate(run.export)["accuracy"] >= run.logged("train", "accuracy")[-1] - 0.1
    stdout = gradus("average", run.folder, "--last=1").stdout
    is_slow = model.endswith("ResNet101")  # The other's statistics are only young.
    assert identical(load_file(run.folder / "averaged/model.safetensors"), run.weights) == is_slow
    assert ("--recompute-norm" in stdout) != is_slow


def test_a_deep_model_survives_its_first_validation(gradus, data):
    settings = {"model__name": "upstride/ResNet101", "model__factor": 8, "batch_size": 16, "num_epochs": 1}
    run = gradus.train(data(shape=(32, 32, 3), classes=2), **settings)
    assert run.logged("eval", "loss")[0] < 10


def test_the_checkpoint_of_a_stop_has_statistics_that_fit_too(gradus, data):
    settings = {
        "model__name": "upstride/ResNet101",
        "model__factor": 8,
        "batch_size": 16,
        "log_every_steps": 1,
    }
    with gradus.started(
        data(6400, shape=(32, 32, 3)), **settings, learning_rate=1e-5, run_dir="run"
    ) as process:
        read_until(process, "train steps: 2")
        process.send_signal(signal.SIGTERM)
        process.communicate()
    assert gradus.evaluate("run")["loss"] < 20


def test_a_validation_loss_that_is_not_finite_does_not_end_a_sound_run(gradus, data):
    overflowing = [{"normalize": {"mean": 0, "std": 1e-5}}] * 8
    stopping = {"early_stopping__patience": 1, "schedule__name": "plateau", "schedule__patience": 1}
    common = {"data__source": data(), "data__val_transforms": overflowing, "run_dir": "run", **stopping}
    gradus.train(**common, num_epochs=1)
    run = gradus.train(**common, num_epochs=3)
    assert run.logged("eval", "loss") == [None] * 3
    assert run.logged("train", "learning_rate") == [0.01] * 3
    assert "the validation loss is not finite" in run.stderr


def test_a_last_update_that_ruins_the_weights_still_fails_the_run(gradus, data):
    stderr = gradus("train", data(), "--learning_rate=1e30", "--num_epochs=1", status=1).stderr
    assert "the last update has left weights whose logits are not finite" in stderr


@pytest.mark.usefixtures("from_scratch")
def test_classes_without_validation_images_are_named_beside_each_score(gradus):
    photos = write_photos(gradus.folder / "photos", {"common": 40, "rare": 1, "rarer": 1})
    run = gradus.train(photos, num_epochs=1)
    gap = 'covers only 1 of the 3 classes, with no image of "rare", "rarer"'
    assert 'there are no validation images of "rare", "rarer"' in run.stdout
    assert gap in result_line(run)
    assert gap in gradus("eval", run.folder).stdout
    assert "covers only 1 of the 3 classes" in (run.folder / "report.html").read_text()


def test_training_and_eval_break_a_tie_for_the_top_5_alike(gradus, data):
    weights = gradus.train(data(), num_epochs=1).weights
    save_file({name: np.zeros_like(value) for name, value in weights.items()}, gradus.folder / "zeros")
    run = gradus.train(data(), model__weights="zeros", learning_rate=0, num_epochs=1, layout="upstride")
    events = EventAccumulator(str(run.folder / "tensorboard/validation")).Reload()
    assert events.Scalars("epoch_top_k_categorical_accuracy")[0].value == 0.5
    assert gradus.evaluate(run.folder)["top5_accuracy"] == 0.5


def test_what_leaves_the_run_folder_describes_only_the_model(gradus, data):
    start = gradus.train(data(), num_epochs=1, run_dir="private_start").export
    private = {
        "title": "private title",
        "server__url": "http://127.0.0.1:1/private",
        "run_dir": "private_run",
    }
    run = gradus.train(data(name="private_data"), model__weights=start, num_epochs=2, **private)
    gradus("export", run.checkpoints[2], "--output=from_checkpoint.safetensors")
    gradus("average", run.folder, "--output=mean.safetensors")
    for file in (run.export, run.folder / "export/model.onnx", *gradus.folder.glob("*.safetensors")):
        assert b"private" not in file.read_bytes(), file
    assert json.loads(metadata_of(run.export)["settings"])["model"]["name"] == "mnist_cnn"

    # Its run folder knows where the data lies. Elsewhere it must be told.
    loss = gradus.evaluate(run.export)["loss"]
    run.export.rename(gradus.folder / "moved.safetensors")
    assert "does not say what data" in gradus.fails("eval", "moved.safetensors")
    assert gradus.evaluate("moved.safetensors", "private_data")["loss"] == loss
