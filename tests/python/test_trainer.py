"""gradus.train, load and average, against the command line."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import warnings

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
    for given, classes in [(names, None), (np.array(names, "T"), ["dark", "bright"])]:
        run = gd.train(data={"source": (images, given), "classes": classes}, batch_size=6, num_epochs=15)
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
        ((IMAGES, ["a"] * 19 + [np.nan]), {}, "index 19 is nan"),
        ((IMAGES, np.array(["a", None] * 10)), {}, "index 1 is None"),
        ((IMAGES, ["a", "b\nc"] * 10), {}, "one line of text"),
        ((IMAGES, ["a", ""] * 10), {}, "one line of text"),
        (IMAGES, {}, "a pair"),
        ("shapes", {"data": "mnist"}, "given twice"),
        ("shapes", {"validation": (IMAGES, LABELS)}, "in memory only"),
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
    print("interrupted", gradus.train(num_epochs=1, **settings | dict(run_dir="next")).name)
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


@pytest.mark.parametrize(
    "work",
    [
        "gradus.train(num_epochs=10**6, run_dir='run', on_epoch=begun)",
        "while True: begun(session.run(product))",
    ],
)
def test_python_exits_while_a_daemon_thread_computes(gradus, work):
    script = f"""
import threading, gradus
product = gradus.random_normal([500, 500]) @ gradus.ones([500, 500])
session, event = gradus.Session(), threading.Event()
def begun(_): event.set()
def work():
    {work}
threading.Thread(target=work, daemon=True).start()
event.wait()
"""
    env = gradus.env | {"PYTHONPATH": str(ROOT / "build/release/python")}
    done = subprocess.run(
        [sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_a_run_outlasts_a_new_working_folder_and_a_fork(gradus, monkeypatch):
    for i, image in enumerate(IMAGES):
        (folder := gradus.folder / "photos" / str(i % 2)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{i}.png")
    (elsewhere := gradus.folder / "elsewhere").mkdir()
    child = multiprocessing.get_context("fork").Process(target=signal.pause)

    def meddle(epoch):
        if epoch.epoch == 1:
            monkeypatch.chdir(elsewhere)
            with warnings.catch_warnings(action="ignore"):  # Of a fork beside threads.
                child.start()

    settings = {"model": {"input_size": 8}, "export": {"dir": "out"}}
    try:
        run = gd.train("photos", num_epochs=2, recipe="scratch", on_epoch=meddle, **settings)
        assert (run.parent, list(elsewhere.iterdir())) == (gradus.folder / "runs", [])
        monkeypatch.chdir(gradus.folder)
        assert gd.train("photos", num_epochs=3, run_dir=run, **settings) == run
    finally:
        child.kill()
        child.join()


def test_predictions_are_those_of_the_command_line(gradus, capsys):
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
    assert_close(model.predict([images[0], images[1] / 255, Image.open(files[2]).convert("CMYK")]), expected)
    indexed = Image.open(files[0]).quantize()
    assert_close(model.predict(indexed), model.predict(indexed.convert("RGB")))
    assert_close(model.predict(Image.new("RGBA", (12, 12))), model.predict(np.full((12, 12, 3), 255)))
    assert "outside 0 to 1" not in capsys.readouterr().err
    model.predict(np.float32(images))
    assert "warning: images: floats outside 0 to 1" in capsys.readouterr().err
    assert model.predict([]).shape == (0, 10)
    for wrong, message in [
        ("gone.png", "gone.png"),
        (run, "holds no pictures"),
        (images[..., :2], "3 channels"),
    ]:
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


def test_memory_that_the_program_has_freed_does_not_count(tmp_path):
    script = (
        "import gradus, numpy; numpy.ones(1 << 26);"
        "gradus.train('shapes', num_train_steps=1, steps_per_eval=0, memory_limit='300MiB')"
    )
    env = os.environ | {"PYTHONPATH": str(ROOT / "build/release/python")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=env, check=True)
