"""Several labels for each picture, against PyTorch and scikit-learn."""

import csv
import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from harness import assert_close, assert_same_run
from layouts import Reading, draw, refusal, write
from pretrained import save_backbone

NAMES = ["blue", "green", "red"]
SCRATCH = {
    "task": "multi_label",
    "model__name": "mnist_cnn",
    "data__train_transforms": "[]",
    "batch_size": 16,
}


class Colours:
    """Noise in which each channel is brighter or not, with some wrong labels."""

    def __init__(self, folder, train=96, val=64, side=8):
        random = np.random.default_rng(0)
        truth = random.random((train + val, 3)) < [0.5, 0.3, 0.2]
        self.pixels = (
            random.integers(0, 150, (train + val, side, side, 3)) + 100 * truth[:, None, None, ::-1]
        ).astype("u1")
        self.targets = truth ^ (random.random(truth.shape) < 0.1)
        self.files = [folder / f"{i:03}.png" for i in range(train + val)]
        folder.mkdir()
        lines = []
        for i, file in enumerate(self.files):
            Image.fromarray(self.pixels[i]).save(file)
            labels = " ".join(np.array(NAMES)[self.targets[i]])
            lines.append(f"{file.name},{labels},{'train' if i < train else 'val'}")
        self.table = write(folder / "t.csv", "file,labels,split", *lines)
        self.train, self.val = slice(train), slice(train, None)


@pytest.fixture
def colours(tmp_path):
    return Colours(tmp_path / "colours")


def predicted(gradus, model, files):
    return [json.loads(line) for line in gradus("predict", model, *files, "--json").stdout.splitlines()]


@pytest.mark.parametrize(
    "lines",
    [
        ["file,labels", "1.png,a b", "2.png,b", "3.png,", "4.png,b a"],
        ["file,labels", '1.png,"a, b"', "2.png,b", "3.png,", '4.png,"b,a"'],
        ["file,labels", "1.png,a;b", "2.png,b", "3.png,", "4.png,b;a;"],
        ["file,labels", "1.png,a|b", "2.png,b", "3.png,", "4.png,b | a"],
        ["file,labels", "1.png,\"['a', 'b']\"", "2.png,['b']", "3.png,[]", "4.png,['b' 'a']"],
        ["file,label", "1.png,a", "4.png,b", "2.png,b", "1.png,b", "3.png,", "4.png,a"],
        ["file,a,b", "1.png,1,1", "2.png,0,1", "3.png,0,0", "4.png,1,1"],
        [
            json.dumps({"file": f"{i + 1}.png", "labels": list(cell)})
            for i, cell in enumerate(["ab", "b", "", "ba"])
        ],
        ["file,a,b", "1.png,1,1", "2.png,-1,1", "3.png,-1,-1", "4.png,1,1"],
        ["1.png a b", "2.png b", "3.png", "4.png b a"],
    ],
    ids=lambda lines: lines[2],
)
def test_lists_are_read_in_every_form_and_never_silently_as_classes(gradus, lines):
    table = write(draw(gradus.folder, "1.png", "2.png", "3.png", "4.png") / "t.csv", *lines)
    assert Reading(gradus, table, "--task=multi_label").train == {"a": 2, "b": 3}
    assert "--task=multi_label" in refusal(gradus, table)


def test_names_of_several_words_are_classes(gradus):
    names = ["bear", "polar bear", "black bear", "tench", "Apple scab"]
    draw(gradus.folder, *(f"{i}.png" for i in range(5)))
    table = write(gradus.folder / "t.csv", *(f"{i}.png,{name}" for i, name in enumerate(names)))
    assert Reading(gradus, table).classes == sorted(names)
    write(table, "0.png,rust", "1.png,scab", "2.png,rust scab")
    assert "--task=single_label" in refusal(gradus, table)
    assert Reading(gradus, table, "--task=single_label").classes == ["rust", "rust scab", "scab"]
    write(table, "0.png,polar bear", "0.png,sea ice", "1.png,sea ice")
    assert Reading(gradus, table, "--task=multi_label").train == {"polar bear": 1, "sea ice": 2}


@pytest.mark.parametrize("weights", [None, [1.0, 2.5, 4.0]])
def test_one_update_agrees_with_pytorch(gradus, colours, weights):
    settings = SCRATCH | {"batch_size": 96, "num_train_steps": 1, "optimizer__momentum": 0}
    settings |= {"loss__class_weights": weights or "null"}
    start = gradus.train(colours.table, **settings, optimizer__learning_rate=0).weights
    run = gradus.train(colours.table, **settings, optimizer__learning_rate=0.5)

    w = {name: torch.tensor(value, requires_grad=True) for name, value in start.items()}
    nn = torch.nn.functional
    x = torch.tensor(colours.pixels[colours.train] / 255, dtype=torch.float32).permute(0, 3, 1, 2)
    for layer in ("conv1", "conv2"):
        x = nn.avg_pool2d(nn.conv2d(x, w[f"{layer}.weight"], w[f"{layer}.bias"], padding=1).relu(), 2)
    x = nn.linear(x.permute(0, 2, 3, 1).flatten(1), w["fc1.weight"], w["fc1.bias"]).relu()
    loss = nn.binary_cross_entropy_with_logits(
        nn.linear(x, w["fc2.weight"], w["fc2.bias"]),
        torch.tensor(colours.targets[colours.train], dtype=torch.float32),
        pos_weight=weights and torch.tensor(weights),
    )
    loss.backward()
    assert_close(run.logged("train", "loss"), [loss.item()])
    assert_close(
        run.weights, {name: (value - 0.5 * value.grad).detach().numpy() for name, value in w.items()}
    )


def test_scores_and_thresholds_agree_with_scikit_learn_everywhere(gradus, colours):
    run = gradus.train(colours.table, **SCRATCH, num_epochs=3)
    lines = predicted(gradus, run.folder, colours.files[colours.val])
    shares, truth = np.array([line["probabilities"] for line in lines]), colours.targets[colours.val]
    found = np.array([[name in line["labels"] for name in NAMES] for line in lines])
    precision, recall, f1, support = metrics.precision_recall_fscore_support(truth, found)
    for scores in (gradus.evaluate(run.folder), gradus.evaluate(run.export, colours.table), run.metrics[-1]):
        assert scores["mean_average_precision"] == pytest.approx(
            metrics.average_precision_score(truth, shares)
        )
        assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, found))
        assert scores["loss"] == pytest.approx(metrics.log_loss(truth.ravel(), shares.ravel()), rel=1e-4)
        for key, expected in {
            "precision": precision,
            "recall": recall,
            "f1": f1,
            "examples": support,
        }.items():
            assert [one[key] for one in scores["classes"]] == pytest.approx(expected)
    for label in range(3):
        p, r, _ = metrics.precision_recall_curve(truth[:, label], shares[:, label])
        assert f1[label] == pytest.approx(np.max(2 * p * r / np.maximum(p + r, 1e-9)))

    model = run.folder / "export/model.onnx"
    metadata = {entry.key: entry.value for entry in onnx.load(model).metadata_props}
    session = onnxruntime.InferenceSession(model)
    images = np.float32(colours.pixels[colours.val] / 255).transpose(0, 3, 1, 2)
    [logits] = session.run(["logits"], {session.get_inputs()[0].name: images})
    assert metadata["activation"] == "sigmoid"
    assert np.array_equal(1 / (1 + np.exp(-logits)) >= json.loads(metadata["thresholds"]), found)

    [row] = csv.DictReader(gradus("predict", run.folder, colours.files[-1], "--csv").stdout.splitlines())
    assert row["labels"] == "|".join(lines[-1]["labels"])
    assert float(row["probability_red"]) == pytest.approx(shares[-1, 2], abs=1e-6)
    assert "mean average precision" in run.stdout.split("eval epoch: 3")[1].splitlines()[0]
    assert "<th>F1<th>Average precision" in (run.folder / "report.html").read_text()


def test_the_updates_do_not_depend_on_how_the_work_is_divided(gradus, colours):
    settings = SCRATCH | {"data__mixup_alpha": 1, "loss__label_smoothing": 0.1, "num_epochs": 2}
    settings["optimizer__name"] = "sgd"  # At its constant rate, a short run is the start of a longer one.
    whole = gradus.train(colours.table, **settings)
    gradus.train(colours.table, **settings | {"num_epochs": 1}, run_dir="resumed")
    assert_same_run(gradus.train(colours.table, **settings, run_dir="resumed"), whole)
    accumulated = gradus.train(colours.table, **settings | {"batch_size": 4}, gradient_accumulation_steps=4)
    shared = gradus.on(2).train(colours.table, **settings)
    for run in (accumulated, shared):
        assert_close(run.weights, whole.weights)
        assert_close(
            run.logged("eval", "mean_average_precision"), whole.logged("eval", "mean_average_precision")
        )
    assert gradus.on(2).evaluate(whole.folder)["classes"] == gradus.evaluate(whole.folder)["classes"]


def test_the_default_transforms_crop_no_label_away(gradus):
    colours = Colours(gradus.folder / "large", train=4, val=2, side=80)
    data = gradus.train(
        colours.table, task="multi_label", model__name="mnist_cnn", model__input_size=8
    ).config["data"]
    for transforms in (data["train_transforms"], data["val_transforms"]):
        assert transforms[0]["resize"]["size"] == [8, 8]
        assert "crop" not in str(transforms)


def test_a_run_goes_on_without_a_picture_that_has_gone(gradus, colours):
    gradus.train(colours.table, **SCRATCH, num_epochs=1, run_dir="run")
    colours.files[100].unlink()
    run = gradus.train(colours.table, **SCRATCH, num_epochs=2, run_dir="run", data__skip_missing=True)
    assert run.logged("eval", "examples") == [64, 63]


def test_a_probe_is_a_logistic_regression_for_each_label(gradus):
    colours = Colours(gradus.folder / "colours", side=32)
    backbone = save_backbone(gradus.folder / "weights")
    settings = {"task": "multi_label", "model__weights": "weights"}
    run = gradus.train(colours.table, **settings, recipe="probe")
    with torch.no_grad():
        features = backbone(
            torch.tensor(colours.pixels / 127.5 - 1, dtype=torch.float32).permute(0, 3, 1, 2)
        ).numpy()
    features = (features - features[colours.train].mean(0)) / features[colours.train].std(0)
    features = np.column_stack([features, np.full(len(features), 8)])
    c = float(run.stdout.split("C = ")[1].split(",")[0])
    ours = np.array(
        [line["probabilities"] for line in predicted(gradus, run.folder, colours.files[colours.val])]
    )
    for label in range(3):
        regression = LogisticRegression(C=c, fit_intercept=False, tol=1e-8, max_iter=1000)
        regression.fit(features[colours.train], colours.targets[colours.train, label])
        np.testing.assert_allclose(
            ours[:, label], regression.predict_proba(features[colours.val])[:, 1], atol=0.01
        )
    assert gradus.evaluate(run.folder)["classes"] == run.metrics[0]["classes"]

    folded = gradus.train(colours.table, **settings, recipe="probe", data__split_column="off")
    assert gradus.evaluate(folded.folder)["classes"] == folded.metrics[0]["classes"]
    tuned = gradus.train(colours.table, **settings, recipe="finetune", num_epochs=1)
    assert "probe: loss" in tuned.stdout
    least = run.metrics[0]["mean_average_precision"] - 1e-6
    assert gradus.evaluate(tuned.folder)["mean_average_precision"] >= least
