"""Intervals, calibration, unfamiliar pictures and wrong labels."""

import csv
import json
import shutil

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from scipy import optimize, special, stats

from harness import examples, metadata_of, opencv_logits, write_idx
from pictures import write_photos
from pretrained import save_backbone

PROBE = {"model__weights": "weights", "recipe": "probe"}


def wilson(part, whole):
    return pytest.approx(list(stats.binomtest(part, whole).proportion_ci(method="wilson")))


def predicted(gradus, model, *arguments):
    return [json.loads(line) for line in gradus("predict", model, *arguments, "--json").stdout.splitlines()]


def tinted(folder, counts, seed=0):
    """Noise with a tint for each class, which a random network tells apart."""
    random = np.random.default_rng(seed)
    for label, (name, count) in enumerate(counts.items()):
        (folder / name).mkdir(parents=True)
        for i in range(count):
            pixels = random.integers(60, 140, (32, 32, 3)) + 25 * np.eye(3)[label] + random.normal(0, 4, 3)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{i}.png")
    return folder


@pytest.fixture
def photos(gradus):
    save_backbone(gradus.folder / "weights")
    tinted(gradus.folder / "photos/val", dict.fromkeys("abc", 30), seed=1)
    return tinted(gradus.folder / "photos/train", dict.fromkeys("abc", 40)).parent


def test_every_share_has_its_count_and_wilsons_interval(gradus):
    write_photos(gradus.folder / "photos/train", {"a": 20, "b": 20, "c": 20})
    write_photos(gradus.folder / "photos/val", {"a": 30, "b": 10, "c": 5}, seed=1)
    run = gradus.train(
        "photos", model__name="mnist_cnn", num_epochs=2, batch_size=10, optimizer__learning_rate=0.002
    )
    scores = gradus.evaluate(run.folder)
    assert scores["accuracy_interval"] == wilson(scores["correct"], 45)
    for one in scores["classes"]:
        assert one["recall_interval"] == wilson(one["correct"], one["examples"])
        assert one["precision_interval"] == (
            wilson(one["correct"], one["predicted"]) if one["predicted"] else None
        )
    assert scores["balanced_accuracy"] == pytest.approx(np.mean([one["recall"] for one in scores["classes"]]))
    low, high = (100 * bound for bound in scores["accuracy_interval"])
    words = f"{scores['correct']} right; 95% interval {low:.1f} to {high:.1f}; balanced accuracy"
    assert words in run.stdout
    assert words in gradus("eval", run.folder).stdout


def test_the_temperature_has_the_least_loss_and_reaches_every_export(gradus):
    images, labels = examples(600, classes=4)
    labels[::5] = np.random.default_rng(0).integers(0, 4, 120)
    write_idx(gradus.folder / "data", (images[:300], labels[:300]), (images[300:], labels[300:]))
    run = gradus.train("data", num_epochs=4, batch_size=10, optimizer__learning_rate=0.01)
    temperature = float(metadata_of(run.export)["temperature"])
    inputs = np.float32(images[300:, None] / 255)

    def logits_of(*options):
        gradus("export", run.folder, *options, "--output=other.onnx")
        return onnxruntime.InferenceSession(gradus.folder / "other.onnx").run(["logits"], {"image": inputs})[
            0
        ]

    raw, calibrated = logits_of("--use=last"), logits_of()
    np.testing.assert_allclose(calibrated, raw / temperature, rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(opencv_logits(run.folder / "export/model.onnx", inputs), calibrated, atol=1e-4)
    best = optimize.minimize_scalar(
        lambda t: -special.log_softmax(raw / t, 1)[np.arange(300), labels[300:]].mean(), bounds=(0.05, 20)
    )
    assert abs(temperature - 1) > 0.1
    assert temperature == pytest.approx(best.x, rel=0.03)

    gradus("export", run.folder, "--output=other.safetensors")
    Image.fromarray(images[300]).save(gradus.folder / "one.png")
    for model in (run.folder, run.export, max(run.checkpoints.values()), "other.safetensors"):
        [line] = predicted(gradus, model, "one.png")
        np.testing.assert_allclose(line["probabilities"], special.softmax(calibrated[0]), atol=1e-4)

    scores, shares = gradus.evaluate(run.folder), special.softmax(calibrated, 1)
    gaps = shares.max(1) - (shares.argmax(1) == labels[300:])
    assert scores["mean_confidence"] == pytest.approx(shares.max(1).mean(), abs=1e-4)
    expected = np.abs(np.bincount(np.minimum(9, (10 * shares.max(1)).astype(int)), gaps)).sum() / 300
    assert scores["calibration_error"] == pytest.approx(expected, abs=0.01)
    assert scores["loss"] == pytest.approx(run.logged("eval", "loss")[-1], rel=1e-5)


def test_too_few_pictures_for_a_temperature_are_said_to_be(gradus, data):
    run = gradus.train(data(40, 20), num_epochs=1)
    assert "the probabilities are not calibrated" in run.stdout
    assert "temperature" not in metadata_of(run.export)


@pytest.mark.parametrize(
    "settings",
    [PROBE, {"model__name": "resnet20", "num_epochs": 3, "batch_size": 12}],
    ids=["probe", "scratch"],
)
def test_pictures_of_something_else_are_unfamiliar_in_predict_and_in_onnx(gradus, photos, settings):
    run = gradus.train(photos, **settings)
    (gradus.folder / "other").mkdir()
    for i in range(10):
        stripes = 255 * (np.arange(32) // (2 + i) % 2)
        Image.fromarray(np.uint8(np.tile(stripes, (32, 1)))).convert("RGB").save(
            gradus.folder / f"other/{i}.png"
        )
    own, other = (predicted(gradus, run.folder, folder) for folder in (photos / "val", "other"))
    assert np.mean([line["unfamiliar"] for line in own]) <= 0.07
    assert all(line["unfamiliar"] for line in other)
    assert gradus("predict", run.export, "other/0.png").stdout.endswith(" [unfamiliar]\n")

    lines = own[:5] + other[:5]
    images = np.float32([np.asarray(Image.open(gradus.folder / line["path"])) for line in lines]) / 255
    for precision, tolerance in {"fp32": 0.01, "fp16": 0.2}.items():
        gradus("export", run.folder, f"--precision={precision}", "--output=model.onnx")
        session = onnxruntime.InferenceSession(gradus.folder / "model.onnx")
        assert [output.name for output in session.get_outputs()] == ["logits", "unfamiliarity"]
        found = session.run(None, {"image": images.transpose(0, 3, 1, 2)})[1]
        np.testing.assert_allclose(
            found, [line["unfamiliarity"] for line in lines], rtol=tolerance, atol=2 * tolerance
        )


def test_a_least_confidence_marks_the_unsure(gradus, photos):
    run = gradus.train(photos, **PROBE)
    confidences = [max(line["probabilities"]) for line in predicted(gradus, run.folder, photos / "val")]
    least = float(np.median(confidences))
    rows = csv.DictReader(
        gradus(
            "predict", run.folder, photos / "val", "--csv", f"--min-confidence={least}"
        ).stdout.splitlines()
    )
    assert [row["unsure"] for row in rows] == [json.dumps(bool(one < least)) for one in confidences]
    assert "give a probability" in gradus.fails("predict", run.folder, photos, "--min-confidence=90")


@pytest.mark.parametrize("recipe", ["probe", "finetune"])
def test_wrong_labels_copies_and_outliers_are_found(gradus, photos, recipe):
    wrong = {photos / "train/b/=x.png": "a", photos / "train/c/y.png": "a", photos / "val/a/z.png": "c"}
    for i, (path, label) in enumerate(wrong.items()):
        (path.parents[1] / label / f"{i}.png").rename(path)
    shutil.copy(photos / "train/b/5.png", photos / "val/c/copy.png")
    Image.open(photos / "train/b/6.png").save(photos / "train/c/recompressed.webp", lossless=True)
    Image.new("RGB", (32, 32)).save(photos / "train/a/black.png")
    settings = PROBE | {"recipe": recipe} | ({"num_epochs": 1} if recipe == "finetune" else {})
    run = gradus.train(photos, **settings, run_dir="run")
    text = (run.folder / "suspect_labels.csv").read_text()
    rows = list(csv.DictReader(text.splitlines()))
    assert list(rows[0]) == ["path", "label", "suggested", "score"]
    assert [float(row["score"]) for row in rows] == sorted(
        (float(row["score"]) for row in rows), reverse=True
    )
    first = {(row["path"], row["label"], row["suggested"]) for row in rows[:8]}
    assert first >= {(str(path), path.parent.name, label) for path, label in wrong.items()}

    report = (run.folder / "report.html").read_text()
    copies, outliers = report.split('id="copies"')[1].split('id="outliers"')
    assert all(name in copies for name in ("copy.png", "recompressed.webp", "There are 2 in all"))
    assert outliers.index("black.png") < outliers.index("</figure>")
    assert "More photos" in report
    (run.folder / "suspect_labels.csv").unlink()
    assert (gradus.train(photos, **settings, run_dir="run").folder / "suspect_labels.csv").read_text() == text


def test_damaged_confidence_is_named(gradus, photos):
    run = gradus.train(photos, **PROBE)
    run.export.write_bytes(run.export.read_bytes().replace(b'\\"width\\":192', b'\\"width\\":999'))
    assert "its feature_summary is damaged" in gradus.fails("predict", run.export, photos)


def test_training_pictures_that_validation_could_not_take_cost_only_the_summary(gradus):
    write_photos(gradus.folder / "photos/train", {"a": 15, "b": 15}, side=24)
    write_photos(gradus.folder / "photos/val", {"a": 3, "b": 3}, side=16)
    Image.new("RGB", (16, 16)).save(gradus.folder / "photos/train/a/0.png")
    transforms = {"data__train_transforms": "[{random_crop: 16}]", "data__val_transforms": "[]"}
    run = gradus.train("photos", model__name="mnist_cnn", num_epochs=1, **transforms)
    assert "feature_summary" not in metadata_of(run.export)
    assert (run.folder / "report.html").exists()
