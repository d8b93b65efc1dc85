import json

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from safetensors.numpy import save_file

from harness import assert_close, assert_same_run, examples, metadata_of, write_idx
from pictures import scene
from torch_models import MnistCnn

pytestmark = pytest.mark.usefixtures("from_scratch")

PLAIN = {"data__train_transforms": "[]", "data__shuffle": False, "model__name": "mnist_cnn", "num_epochs": 2}


def write_pictures(folder, count=20, size=lambda i: (8, 8)):
    for split in ("train", "val"):
        for i in range(count):
            path = folder / split / "ab"[i % 2] / f"{i:02}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(scene(*size(i), seed=i)).save(path)
    return folder


def add_bad_files(folder):
    cut, empty, page = (folder / name for name in ("train/a/cut.jpg", "train/b/0.jpg", "val/b/page.jpg"))
    Image.fromarray(scene(8, 8)).save(cut, quality=100)
    cut.write_bytes(cut.read_bytes()[:-60])
    empty.touch()
    page.write_text("<!DOCTYPE html><title>404</title>")
    return {cut: "cut short", empty: "is empty", page: "HTML"}


@pytest.mark.parametrize("cut", [{"batch_size": 24}, {"batch_size": 1, "gradient_accumulation_steps": 24}])
def test_a_bad_file_is_named_once_and_weighs_nothing(gradus, tmp_path, cut):
    folder = write_pictures(tmp_path / "photos")
    clean = gradus.train(folder, batch_size=24, **PLAIN)
    bad = add_bad_files(folder)
    run = gradus.train(folder, **cut, **PLAIN)
    assert len(run.stderr.splitlines()) == 3
    for path, cause in bad.items():
        [line] = [line for line in run.stderr.splitlines() if str(path) in line]
        assert line.startswith("warning: ")
        assert cause in line
    assert_close(run.weights, clean.weights)
    for kind in ("train", "eval"):
        for figure in ("loss", "accuracy"):
            assert_close(run.logged(kind, figure), clean.logged(kind, figure))


def test_bad_files_are_refused_above_a_tenth_or_at_once_if_strict(gradus, tmp_path):
    folder = write_pictures(tmp_path / "photos", 10)
    cut, *_ = add_bad_files(folder)
    stderr = gradus("train", folder, status=2).stderr
    assert f"error: {folder}: over a tenth of its 23 files cannot be read" in stderr
    stderr = gradus("train", folder, "--data.strict=true", "--data.shuffle=false", status=2).stderr
    assert stderr.startswith(f"error: {cut}: cannot be read as JPEG: it is cut short\n  fix: ")


def test_turned_pictures_train_and_evaluate_as_upright_ones(gradus, tmp_path):
    turned, upright = (write_pictures(tmp_path / name, 8) for name in ("turned", "upright"))
    for path in turned.rglob("*.png"):
        exif = Image.Exif()
        exif[0x112] = int(path.stem) + 1
        Image.open(path).save(path, exif=exif)
        ImageOps.exif_transpose(Image.open(path)).save(upright / path.relative_to(turned))
    assert_same_run(gradus.train(turned, **PLAIN), gradus.train(upright, **PLAIN))


def test_classes_keep_their_places_and_names_in_every_output(gradus, tmp_path):
    names = ["猫", "été chaud", "10"]
    gradus.env["LC_ALL"] = "C"
    for label, name in enumerate(names):
        Image.new("RGB", (8, 8), ("red", "lime", "blue")[label]).save(tmp_path / f"{label}.png")
        for split in ("train", "val") if label != 1 else ("train",):
            (folder := tmp_path / "photos" / split / name).mkdir(parents=True)
            for i in range(4):
                (folder / f"à 花{i}.png").symlink_to(tmp_path / f"{label}.png")
    (tmp_path / "photos/train/猫/à gone.png").symlink_to("nowhere.png")
    run = gradus.train(
        "photos", **PLAIN | {"num_epochs": 30}, data__classes=json.dumps(names), log_every_steps=99
    )
    absent, dangling = run.stderr.splitlines()
    assert absent.startswith('warning: photos/val has no picture of "été chaud"; fix: add some')
    assert dangling.startswith("warning: photos/train/猫/à gone.png: ")
    assert json.loads(metadata_of(run.checkpoints[30])["classes"]) == names
    assert gradus.evaluate(run.folder)["confusion_matrix"] == [[4, 0, 0], [0, 0, 0], [0, 0, 4]]
    assert run.logged("eval", "accuracy")[-1] == 1
    for name in names:
        path = f"photos/train/{name}/à 花0.png"
        assert gradus("predict", run.folder, path).stdout.startswith(f"{path}: {name} (")
        assert f"<th>{name}<" in (run.folder / "report.html").read_text()


def test_a_faulty_table_is_refused_before_training(gradus, tmp_path):
    write_pictures(tmp_path, 2)
    (tmp_path / "t.csv").write_text("file,label\ntrain/a/00.png,a\ngone.png,b\ntrain/b/01.png,\n")
    assert 'line 3: there is no file "gone.png"; line 4: the label is empty' in gradus.refuses("t.csv")


def test_a_folder_needs_no_setting(gradus, tmp_path):
    photos = gradus.train(write_pictures(tmp_path / "photos", 2, lambda i: (90 + 300 * i, 120)), num_epochs=1)
    assert (photos.config["model"]["name"], photos.config["model"]["input_size"]) == ("resnet18", [224, 224])
    assert photos.config["data"]["val_transforms"][:2] == [
        {"resize": {"size": 256, "filter": "bicubic"}},
        {"center_crop": 224},
    ]
    small = gradus.train(write_pictures(tmp_path / "small", 6, lambda i: (32 + i // 5, 32)), num_epochs=1)
    assert (small.config["model"]["name"], small.config["model"]["input_size"]) == ("resnet20", [32, 32])


def test_transforms_that_leave_two_sizes_are_refused(gradus, tmp_path):
    folder = write_pictures(tmp_path / "photos", 4, lambda i: (8, 8 + i // 3))
    stderr = gradus("train", folder, "--data.train_transforms=[flip]", status=2).stderr
    assert "03.png: is 8 x 9 after the transforms, but another picture is 8 x 8" in stderr


def test_an_augmented_run_resumes_exactly_and_does_not_depend_on_its_steps(gradus, tmp_path):
    folder = write_pictures(tmp_path / "photos", size=lambda i: (30 + i, 40))
    settings = {"data__train_transforms": "[{random_resized_crop: 12}, trivial_augment, random_erasing]"}
    settings |= {"data__mixup_alpha": 0.4, "data__cutmix_alpha": 1, "data__balanced_sampling": True}
    settings |= {"loss__class_weights": "[1, 3]", "num_epochs": 2}
    settings["optimizer__name"] = "sgd"  # At its constant rate, a short run is the start of a longer one.
    steps = {"batch_size": 4, "gradient_accumulation_steps": 2}
    expected = gradus.train(folder, **settings, **steps)
    assert_close(gradus.train(folder, **settings, batch_size=8, threads=1).weights, expected.weights)
    gradus.train(folder, **settings | {"num_epochs": 1}, **steps, run_dir="resumed")
    assert_same_run(gradus.train(folder, **settings, **steps, run_dir="resumed"), expected)


@pytest.mark.parametrize(
    ("given", "weights"), [("[1, 5, 0.5]", [1, 5, 0.5]), ("balanced", [1 / 8, 1 / 3, 1])]
)
def test_class_weights_are_pytorchs_over_the_whole_update(gradus, tmp_path, given, weights):
    images, labels = examples(12, (28, 28))[0], np.repeat(np.arange(3, dtype=np.uint8), [8, 3, 1])
    folder = write_idx(tmp_path / "data", (images, labels), (images, labels))
    torch.manual_seed(0)
    model = MnistCnn()
    save_file(
        {name: value.numpy() for name, value in model.state_dict().items()}, tmp_path / "start.safetensors"
    )
    weights = torch.tensor([*weights, *[1.0] * 7])
    run = gradus.train(
        folder,
        model__weights=tmp_path / "start.safetensors",
        model__num_classes=10,
        loss__class_weights=given.replace("]", ", 1" * 7 + "]"),
        batch_size=4,
        gradient_accumulation_steps=3,
        num_epochs=1,
        optimizer__learning_rate=1,
    )
    logits = model(torch.tensor(images)[:, None] / 255)
    torch.nn.functional.cross_entropy(logits, torch.tensor(labels).long(), weights).backward()
    assert_close(run.weights, {name: (p - p.grad).detach().numpy() for name, p in model.named_parameters()})


def test_class_weights_must_match_the_classes(gradus):
    assert "has 2 weights, but there are 10 classes" in gradus.refuses(loss__class_weights="[1, 2]")
