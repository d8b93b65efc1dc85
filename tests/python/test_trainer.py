"""gradus.train, load and average, against the command line."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

import gradus as gd
from harness import ROOT, assert_close, checkpoints, examples, identical, read_until


def weights_of(run):
    return load_file(run / "export/model.safetensors")


def test_a_run_is_that_of_the_command_line(gradus, data, capsys):
    folder, epochs = data(), []
    (gradus.folder / "config.yaml").write_text("batch_size: 4\nseed: 1\n")
    expected = gradus.train(
        folder, batch_size=8, seed=1, num_epochs=2, optimizer__name="adamw", optimizer__learning_rate=1e-5
    )
    optimizer = {"name": "adamw", "learning_rate": 1e-5}
    run = gd.train(
        folder,
        config="config.yaml",
        batch_size=np.int64(8),
        num_epochs=2,
        optimizer=optimizer,
        on_epoch=epochs.append,
    )
    assert identical(weights_of(run), expected.weights)
    assert [line for line in capsys.readouterr().out.splitlines() if " epoch: " in line] == [
        line for line in expected.stdout.splitlines() if " epoch: " in line
    ]
    assert [(epoch.epoch, epoch.step) for epoch in epochs] == [(1, 4), (2, 8)]
    assert [epoch.loss for epoch in epochs] == expected.logged("train", "loss")
    assert [epoch.val_accuracy for epoch in epochs] == expected.logged("eval", "accuracy")


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, lambda x: x / np.float32(255), np.int64])
def test_arrays_train_as_their_files_do(gradus, data, convert):
    (images, labels), (others, their_labels) = examples(32), examples(10, seed=1)
    run = gd.train(
        (convert(images), labels), validation=(convert(others), their_labels[:, None]), num_epochs=1
    )
    assert identical(weights_of(run), gradus.train(data(), num_epochs=1).weights)


def test_other_pixels_are_another_run():
    images, labels = examples(32)
    runs = [gd.train((pixels, labels), num_epochs=1) for pixels in (images, images // 2, images.copy())]
    assert runs[1] != runs[0] == runs[2]


def test_labels_may_be_names():
    images, labels = examples(60, classes=2)
    names = np.array(["dark", "bright"])[labels].tolist()
    for classes in (None, ["dark", "bright"]):
        run = gd.train(data={"source": (images, names), "classes": classes}, batch_size=6, num_epochs=15)
        model = gd.load(run)
        assert model.classes == (classes or ["bright", "dark"])
        assert np.mean(np.array(model.classes)[model.predict(images).argmax(1)] == names) > 0.9


IMAGES, LABELS = examples(20)


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ((IMAGES, LABELS[:5]), {}, "20 images and 5 labels"),
        ((IMAGES[:, None], LABELS), {}, "channels first"),
        ((IMAGES.reshape(20, -1), LABELS), {}, "shape [20, 64]"),
        ((IMAGES[:0], LABELS[:0]), {}, "shape [0, 8, 8]"),
        ((IMAGES * np.nan, LABELS), {}, "index 0 holds NaN"),
        ((IMAGES + np.int32(200), LABELS), {}, "outside 0 to 255"),
        ((IMAGES, np.eye(10)[LABELS]), {}, "argmax"),
        ((IMAGES, LABELS / 2), {}, "cannot hold"),
        ((IMAGES, LABELS - np.int32(1)), {}, "index 0 is -1"),
        ((IMAGES, LABELS), {"validation": (IMAGES[:, :4], LABELS)}, "one size"),
        ((IMAGES, ["a"] * 20), {"validation": (IMAGES, ["b"] * 20)}, "'b', which is no class"),
        (IMAGES, {}, "a pair"),
        ("shapes", {"data": "mnist"}, "given twice"),
        ("shapes", {"validation": (IMAGES, LABELS)}, "arrays only"),
    ],
)
def test_wrong_data_is_refused(gradus, source, settings, message):
    with pytest.raises(gd.Error) as raised:
        gd.train(source, **settings)
    assert message in str(raised.value)
    assert not gradus.files()


@pytest.mark.parametrize(
    "settings", [{"batch_sise": 3}, {"batch_size": 0}, {"model.name": "resnet"}, {"data.source": "gone"}]
)
def test_errors_are_those_of_the_command_line(gradus, settings):
    with pytest.raises(gd.Error) as raised:
        gd.train(**settings)
    assert f"error: {raised.value}\n" == gradus.refuses(**settings).replace("command line", "arguments")


def test_a_callback_that_raises_leaves_a_run_that_resumes():
    def fail(epoch):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        gd.train((IMAGES, LABELS), num_epochs=3, run_dir="a", on_epoch=fail)
    epochs = []
    resumed = gd.train((IMAGES, LABELS), num_epochs=3, run_dir="a", on_epoch=epochs.append)
    assert [epoch.epoch for epoch in epochs] == [2, 3]
    assert identical(weights_of(resumed), weights_of(gd.train((IMAGES, LABELS), num_epochs=3)))


def test_ctrl_c_saves_and_raises(gradus, data):
    script = f"""
import gradus
settings = dict(data={str(data())!r}, run_dir="run", log_every_steps=1, steps_per_eval=0)
settings["checkpoint.every_epochs"] = 0
try:
    gradus.train(num_epochs=1_000_000, **settings)
except KeyboardInterrupt:
    print("interrupted", gradus.train(num_epochs=1, **settings | dict(run_dir="next")))
"""
    env = gradus.env | {"PYTHONPATH": str(ROOT / "build/release/python")}
    command = [sys.executable, "-c", f"import signal; signal.signal(2, signal.default_int_handler){script}"]
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        read_until(process, "train steps: 3")
        process.send_signal(signal.SIGINT)
        lines = process.stdout.read().splitlines()
    [step] = checkpoints(gradus.folder / "run")
    assert f"stopped: at step {step}; the same command goes on from there" in lines
    assert (lines[-1], process.returncode) == ("interrupted next", 0)


def test_predictions_are_those_of_the_command_line(gradus):
    images, labels = examples(70, (12, 12, 3))
    run = gd.train((images, labels), num_epochs=1)
    pictures = [images[0], images[1], images[2].repeat(2, 0)]
    files = [gradus.folder / f"{i}.png" for i in range(3)]
    for picture, file in zip(pictures, files, strict=True):
        Image.fromarray(picture).save(file)
    lines = gradus("predict", run, *files, "--json").stdout.splitlines()
    expected = np.array([json.loads(line)["probabilities"] for line in lines])

    model = gd.load(run)
    for one in (files[0], str(files[0]), images[0], Image.open(files[0])):
        assert_close(model.predict(one), expected[:1])
    assert_close(model.predict(files), expected)
    assert_close(model.predict(pictures), expected)
    assert_close(model.predict(images)[:2], expected[:2])
    assert model.predict([]).shape == (0, 10)
    for wrong, message in [("gone.png", "gone.png"), (run, "is a folder"), (images[..., :2], "3 channels")]:
        with pytest.raises(gd.Error, match=message):
            model.predict(wrong)


def test_an_average_is_that_of_the_command_line(gradus, data):
    folder = data()
    run = gd.train(folder, model="resnet20", num_epochs=3)
    gradus("average", run, "--last=2", "--ignore=^fc", "--recompute-norm", "--output=expected.safetensors")
    averaged = gd.average(
        run, last=2, ignore="^fc", recompute_norm=True, data=examples(32), validation=examples(10, seed=1)
    )
    assert averaged == run / "averaged/model.safetensors"
    assert identical(load_file(averaged), load_file("expected.safetensors"))
    assert gd.load(run, use="averaged").predict(IMAGES).shape == (20, 10)
    with pytest.raises(gd.Error, match="only 3 exist"):
        gd.average(run, last=4)
