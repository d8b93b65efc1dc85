"""Runs and loaded models do in Python what the commands do."""

import html
import io
import json
import pickle
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pandas
import pytest
from PIL import Image

import gradus as gd
from harness import ROOT, assert_close, examples
from pictures import write_photos

QUICK = {"recipe": "scratch", "model": "resnet20", "imgsz": 12, "batch": 8}


@pytest.fixture
def photos(gradus):
    return write_photos(gradus.folder / "photos", {"a": 40, "b": 40}, side=12)


def test_a_run_is_a_path_with_its_history_scores_and_report_after_a_resume_too(gradus, photos):
    epochs = []
    gd.train(photos, **QUICK, epochs=1, run_dir="run", on_epoch=epochs.append)
    run = gd.train(photos, **QUICK, epochs=3, run_dir="run", on_epoch=epochs.append)
    assert isinstance(run, Path)
    assert run == gradus.folder / "run"
    assert len(epochs) == 3
    assert run.history == epochs == pickle.loads(pickle.dumps(run)).history
    printed = gradus.evaluate("run")
    assert all(run.scores[key] == printed[key] for key in ("examples", "accuracy", "accuracy_interval"))
    assert html.escape((run / "report.html").read_text()) in run._repr_html_()
    assert (run / "export")._repr_html_() is None


def test_predict_and_embed_take_folders_generators_series_and_bytes(gradus, photos):
    model = gd.load(run := gd.train(photos, **QUICK, epochs=1))
    files = gd.pictures_in(photos)
    assert files == sorted(photos.glob("*/*.png"))
    lines = gradus("predict", run, photos, "--json").stdout.splitlines()
    expected = np.array([json.loads(line)["probabilities"] for line in lines])
    kinds = [str, Path.read_bytes, Image.open, lambda file: np.asarray(Image.open(file))]

    def frames():
        frame = np.zeros((12, 12, 3), np.uint8)
        for file in files:
            frame[:] = Image.open(file)
            yield frame

    for given in [
        frames(),
        [io.BytesIO(file.read_bytes()) for file in files],
        photos,
        [photos / "a", str(photos / "b")],
        map(Path.read_bytes, files),
        pandas.Series(map(str, files), index=range(80, 0, -1)),
        pandas.Series([{"bytes": file.read_bytes(), "path": "gone"} for file in files]),
        np.array([str(file) for file in files]),
        (kinds[i % 4](file) for i, file in enumerate(files)),
    ]:
        assert_close(model.predict(given), expected)
    assert_close(model.predict(files[0].read_bytes()), expected[:1])
    assert model.predict(iter([])).shape == (0, 2)
    with pytest.raises(gd.Error, match="the bytes at index 1"):
        model.predict([files[0], b"no picture"])
    with pytest.raises(gd.Error, match="at index 1: is None"):
        model.predict(pandas.Series([files[0], None]))
    with ThreadPoolExecutor(4) as threads:
        for count, rows in enumerate(
            threads.map(lambda count: model.predict(files[:count]), range(1, 81)), 1
        ):
            assert_close(rows, expected[:count])
    gradus("embed", run, photos, "--output=features.npy")
    assert_close(model.embed(photos), np.load("features.npy"))


def test_evaluate_export_and_check_are_the_commands(gradus, photos):
    model = gd.load(run := gd.train(photos, **QUICK, epochs=1))
    assert model.evaluate() == gradus.evaluate(run)
    other = write_photos(gradus.folder / "other", {"a": 3, "b": 4}, side=12, seed=5)
    files = gd.pictures_in(other)
    in_memory = model.evaluate((list(map(Image.open, files)), [file.parent.name for file in files]))
    assert in_memory["confusion_matrix"] == gradus.evaluate(run, other)["confusion_matrix"]

    gradus("export", run, "--precision=fp16", "--output=theirs.onnx")
    assert model.export(precision="fp16") == run / "export/model-fp16.onnx"
    assert (run / "export/model-fp16.onnx").read_bytes() == Path("theirs.onnx").read_bytes()
    with pytest.raises(gd.Error, match="give one of fp32"):
        model.export(precision="int4")

    (photos / "a/000.png").write_text("broken")
    printed = json.loads(gradus("check", photos, "--model=resnet20", "--imgsz=12", "--json", status=2).stdout)
    found = gd.check(photos, model="resnet20", imgsz=12, output="sheet.png")
    assert all(found[key] == printed[key] for key in ("bad_files", "train_counts", "parameters"))
    assert Image.open("sheet.png").format == "PNG"


def test_a_run_on_arrays_is_checked_scored_and_exported_in_int8_on_arrays():
    images, labels = examples(60, (8, 8, 4), classes=3)  # No picture file has four such channels.
    assert gd.check((images, labels))["classes"] == ["0", "1", "2"]
    model = gd.load(gd.train((images, labels), batch=10, epochs=3))
    new, truth = examples(30, (8, 8, 4), classes=3, seed=1)
    assert model.evaluate((new, truth))["correct"] == np.sum(model.predict(new).argmax(1) == truth)
    session = onnxruntime.InferenceSession(
        model.export("small.onnx", precision="int8", data=(images, labels))
    )
    assert session.run(["logits"], {"image": np.float32(new.transpose(0, 3, 1, 2) / 255)})[0].shape == (30, 3)


def test_the_optuna_example_tunes_a_run(gradus, data, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["tune.py", str(data()), "--trials=3", "--epochs=2"])
    runpy.run_path(ROOT / "examples/tune_with_optuna.py", run_name="__main__")
    runs = [gd.Run(folder) for folder in Path("runs").iterdir()]
    best = gd.Run(capsys.readouterr().out.splitlines()[-1].split()[-1])
    assert len(runs) == 3
    assert best.scores["accuracy"] == max(run.scores["accuracy"] for run in runs)
