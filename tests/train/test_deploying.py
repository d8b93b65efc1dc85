"""From a folder of photos to predictions: by gradus, by ONNX Runtime, and in the report."""

import base64
import csv
import io
import json
import re
import runpy
from html.parser import HTMLParser

import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageOps
from scipy.special import softmax

from harness import ROOT, Gradus, examples
from pictures import scene

CLASSES = ["<script>", "=1+1", 'a, "b"']


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run on photos of several shapes, in which each class has its colour but for one mislabelled photo."""
    gradus = Gradus(tmp_path_factory.mktemp("deploying"))
    for split, count in [("train", 8), ("val", 2)]:
        for label, name in enumerate(CLASSES):
            (folder := gradus.folder / "photos" / split / name).mkdir(parents=True)
            for i in range(count):
                pixels = scene(*[(75, 120), (131, 90)][i % 2], seed=i + count * label) // 2
                pixels[..., 1 if (split, label, i) == ("val", 0, 0) else label] += 110
                Image.fromarray(pixels).save(folder / f"{i}.jpg")
    settings = {"model__name": "resnet20", "model__input_size": 24, "batch_size": 8, "num_epochs": 12}
    return gradus, gradus.train("photos", **settings, run_dir="run")


def predictions(gradus, *arguments, status=0):
    lines = gradus("predict", *arguments, "--json", status=status).stdout.splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture
def classify(tmp_path):
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/deploying.md").read_text(), re.S)
    (tmp_path / "classify.py").write_text(script)
    return runpy.run_path(tmp_path / "classify.py")["classify"]


def test_the_manuals_script_serves_a_grey_model(trained, classify):
    gradus, _ = trained
    settings = {"model__input_size": 24, "batch_size": 8, "num_epochs": 1}
    run = gradus.train("photos", **settings, recipe="scratch", data__channels=1, run_dir="grey")
    session = onnxruntime.InferenceSession(run.folder / "export/model.onnx")
    (line,) = predictions(gradus, "grey", "photos/val/=1+1/0.jpg")
    theirs = classify(session, gradus.folder / line["path"])
    np.testing.assert_allclose(list(theirs.values()), line["probabilities"], atol=1e-2)


def test_the_manuals_script_needs_only_the_onnx_file(trained, classify, tmp_path):
    gradus, run = trained
    session = onnxruntime.InferenceSession(run.folder / "export/model.onnx")
    lines = predictions(gradus, "run", "photos/val")
    assert len(lines) == 6
    for line in lines:
        theirs = classify(session, gradus.folder / line["path"])
        assert list(theirs) == CLASSES
        np.testing.assert_allclose(list(theirs.values()), line["probabilities"], atol=1e-2)
    deep = np.linspace(0, 65535, 1200).astype(np.uint16).reshape(30, 40)
    for image in (Image.new("RGBA", (40, 30)), Image.fromarray(deep)):
        image.save(tmp_path / "odd.png")
        (line,) = predictions(gradus, "run", tmp_path / "odd.png")
        theirs = classify(session, tmp_path / "odd.png")
        np.testing.assert_allclose(list(theirs.values()), line["probabilities"], atol=1e-2)
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["mean"]) == [0.485, 0.456, 0.406]
    keys = ["input_size", "channel_order", "range", "normalization_applied"]
    assert [metadata[key] for key in keys] == ["[24,24]", "RGB", "[0,1]", "true"]


def test_predictions_give_the_loss_of_evaluation(trained):
    gradus, run = trained
    lines = predictions(gradus, run.export, "photos/val", "--batch_size=4")
    assert [line["path"] for line in lines] == [
        f"photos/val/{name}/{i}.jpg" for name in CLASSES for i in (0, 1)
    ]
    assert [line["label"] for line in lines] == [CLASSES[label] for label in (1, 0, 1, 1, 2, 2)]
    loss = np.mean([-np.log(line["probabilities"][i // 2]) for i, line in enumerate(lines)])
    assert loss == pytest.approx(run.logged("eval", "loss")[-1], rel=1e-4)


def test_a_bad_file_gets_its_line_and_a_formula_stays_text(trained):
    gradus, _ = trained
    (gradus.folder / "@bad.jpg").write_text("no picture")
    paths = ["@bad.jpg", "photos/val/=1+1/0.jpg"]
    bad, good = predictions(gradus, "run", *paths, "--top=2", status=2)
    assert bad.keys() == {"path", "error"}
    assert [guess["probability"] for guess in good["top"]] == sorted(good["probabilities"])[:0:-1]

    process = gradus("predict", "run", "--csv", *paths, "--top=9", status=2)
    assert process.stderr.startswith("error: predict: 1 of 2 files could not be read")
    first, second = csv.DictReader(io.StringIO(process.stdout))
    assert (first["path"], first["label"], first["error"]) == ("'@bad.jpg", "", "'" + bad["error"])
    assert (second["label"], second["error"]) == ("'=1+1", "")
    assert {second["label_2"], second["label_3"]} == {CLASSES[0], CLASSES[2]}
    assert float(second["probability"]) == pytest.approx(max(good["probabilities"]), abs=1e-5)
    assert re.fullmatch(
        r"photos/val/=1\+1/0.jpg: =1\+1 \([\d.]+%\)\n", gradus("predict", "run", paths[1]).stdout
    )


def test_a_photo_is_classified_upright(trained):
    gradus, _ = trained
    upright, exif = Image.fromarray(scene(60, 90)), Image.Exif()
    upright.save(gradus.folder / "upright.png")
    exif[0x112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(gradus.folder / "turned.png", exif=exif)
    first, second = predictions(gradus, "run", "upright.png", "turned.png")
    np.testing.assert_allclose(first["probabilities"], second["probabilities"], atol=1e-6)


def test_a_model_of_small_grey_images_takes_any_picture(gradus, data):
    run = gradus.train(data(), data__train_transforms="[{pad: 2}, {random_crop: 8}]", learning_rate=0.1)
    picture = Image.fromarray(examples(1, (40, 56, 3))[0][0])
    picture.save(gradus.folder / "large.png")
    small = np.float32(ImageOps.grayscale(picture).resize((8, 8), Image.Resampling.BILINEAR)) / 255
    (logits,) = onnxruntime.InferenceSession(run.folder / "export/model.onnx").run(
        ["logits"], {"image": small[None, None]}
    )
    (line,) = predictions(gradus, run.folder, "large.png")
    np.testing.assert_allclose(line["probabilities"], softmax(logits[0]), atol=1e-3)


def test_wrong_predictions_are_refused(trained):
    gradus, _ = trained
    for words, cause in {
        "run": "PATH",
        "run photos gone.jpg": "gone.jpg: does not exist",
        "run run/export": "holds no pictures",
        "run photos --json --csv": "both",
        "run photos --top=0": "--top",
    }.items():
        assert cause in gradus.fails("predict", *words.split())


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def test_the_report_is_one_page_in_which_names_stay_text(trained):
    gradus, run = trained
    page, scores = Page(run.folder / "report.html"), gradus.evaluate("run")
    assert "script" not in page.tags
    assert page.tags.count("svg") == 2
    text = "|".join(filter(None, page.texts))
    assert (
        f"|{scores['accuracy']:.1%}|accuracy|It is right on {scores['correct']} of 6 validation images"
        in text
    )
    for one, row in zip(scores["classes"], scores["confusion_matrix"], strict=True):
        assert f"|{one['name']}|{one['precision']:.1%}|{one['correct']} of {one['predicted']}; " in text
        assert f"|{one['recall']:.1%}|{one['correct']} of 2; " in text
        assert "|".join([one["name"], *map(str, row)]) in text
    assert "<script>|, taken for|=1+1" in text
    link, _heat_map = page.links
    picture = Image.open(io.BytesIO(base64.b64decode(link.removeprefix("data:image/png;base64,"))))
    photo = Image.open(gradus.folder / "photos/val/<script>/0.jpg")
    np.testing.assert_allclose(np.mean(picture, (0, 1)), np.mean(photo, (0, 1)), atol=10)


def test_a_report_without_a_matrix(gradus, data):
    many = Page(gradus.train(data(40, 40, classes=40), num_epochs=1).folder / "report.html")
    assert "Most frequent confusions" in many.texts
    assert len(many.links) == 2 * 24  # Each mistake has its heat map.
    none = Page(gradus.train(data(40, 40), num_epochs=1, steps_per_eval=0).folder / "report.html")
    assert ("svg" in none.tags, "Classes" in none.texts) == (True, False)
