"""The recipe `probe`: a linear classifier on cached features of a frozen network."""

import json
import re
import shutil
import signal
import time

import numpy as np
import pytest
import timm
import torch
from PIL import Image, ImageOps
from safetensors.numpy import load_file
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from harness import as_arguments, assert_close, identical, metadata_of
from pictures import scene, write_photos
from pretrained import save_backbone

COUNTS = {"a": 20, "b": 14, "c": 11}


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbone")
    return folder, save_backbone(folder)


@pytest.fixture
def probe(gradus, backbone):
    def train(data, way=gradus, **settings):
        return way.train(data, **{"model__weights": backbone[0], "recipe": "probe"} | settings)

    return train


@pytest.fixture
def photos(gradus):
    return write_photos(gradus.folder / "photos", COUNTS, side=32)


def counts_of(run):
    """The pictures that were computed, and those that came from the cache."""
    return tuple(map(int, re.search(r"features: (\d+) computed and (\d+) from", run.stdout).groups()))


def outputs_of(model, paths):
    pixels = torch.tensor(np.stack([Image.open(path) for path in paths])).permute(0, 3, 1, 2)
    with torch.no_grad():
        return model(pixels / 127.5 - 1).double().numpy()


@pytest.mark.parametrize("weights", [None, "balanced"])
def test_the_classifier_is_scikit_learns_on_timms_features(gradus, backbone, probe, weights):
    for split, seed in (("train", 0), ("val", 1)):
        for label, (name, count) in enumerate(COUNTS.items()):
            (folder := gradus.folder / "scenes" / split / name).mkdir(parents=True)
            for i in range(count):
                Image.fromarray(scene(32, 32, (seed, label, i)) // 2 + 8 * label).save(folder / f"{i:02}.png")
    run = probe("scenes", **({"loss__class_weights": weights} if weights else {}))
    paths = [sorted(gradus.folder.glob(f"scenes/{split}/*/*")) for split in ("train", "val")]
    train, validation = (outputs_of(backbone[1], some) for some in paths)
    labels = np.repeat([0, 1, 2], list(COUNTS.values()))

    scaler = StandardScaler().fit(train)
    with_constant = [
        np.pad(scaler.transform(x), [(0, 0), (0, 1)], constant_values=8) for x in (train, validation)
    ]
    strength = float(metadata_of(run.folder / "checkpoints/probe.safetensors")["inverse_penalty"])
    theirs = LogisticRegression(
        C=strength, fit_intercept=False, class_weight=weights, tol=1e-8, max_iter=10_000
    )
    expected = theirs.fit(with_constant[0], labels).predict_proba(with_constant[1])
    lines = gradus("predict", run.folder, *paths[1], "--json").stdout.splitlines()
    calibrated = softmax(np.log(expected) / float(metadata_of(run.export)["temperature"]), 1)
    np.testing.assert_allclose([json.loads(line)["probabilities"] for line in lines], calibrated, atol=0.01)
    in_timm = timm.create_model(
        "vit_tiny_patch16_224", num_classes=3, img_size=32, checkpoint_path=run.export
    )
    np.testing.assert_allclose(softmax(outputs_of(in_timm.eval(), paths[1]), 1), expected, atol=0.01)
    scores = gradus.evaluate(run.folder)
    assert 0.4 < scores["accuracy"] < 1
    assert_close([run.metrics[0]["accuracy"], run.metrics[0]["loss"]], [scores["accuracy"], scores["loss"]])
    body = {name: value for name, value in run.weights.items() if not name.startswith("head.")}
    assert identical(body, load_file(backbone[0] / "model.safetensors"))
    assert sum(path.stat().st_size for path in run.folder.glob("checkpoints/*")) < 20_000


def test_without_a_validation_split_all_pictures_train_and_eval_gives_the_cross_validated_score(
    gradus, probe, photos
):
    run = probe(photos)
    assert "45 training and 0 validation images" in run.stdout
    assert "on 45 images, cross-validated" in run.stdout
    assert "in cross-validation" in (run.folder / "report.html").read_text()
    for model in (run.folder, run.export):
        scores = gradus.evaluate(model, photos)
        assert (scores["examples"], scores["loss"]) == (45, run.metrics[0]["loss"])
        assert "cross-validated" in scores["notes"][0]
    assert "flatters" in gradus("eval", run.folder, "--data.val_split=train").stdout
    Image.fromarray(scene(32, 32)).save(photos / "a/new.png")
    assert gradus.evaluate(run.folder)["examples"] == 1
    assert "37 training and 9 validation" in probe(photos, data__val_fraction=0.2).stdout


def test_near_duplicates_share_a_fold_so_random_labels_score_as_chance(gradus, probe):
    for i in range(60):
        (folder := gradus.folder / "copies" / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(scene(64, 64, i))
        picture.save(folder / f"{i}.png")
        picture.save(folder / f"{i}-saved.jpg", quality=90)
        ImageOps.scale(picture, 1.5).save(folder / f"{i}-larger.png")
    (scores,) = probe("copies").metrics
    assert scores["examples"] == 180
    assert scores["accuracy"] < 0.7


def test_a_class_of_one_picture_trains_and_is_not_scored(gradus, probe):
    run = probe(write_photos(gradus.folder / "few", {"a": 4, "b": 4, "c": 1}))
    assert 'with no image of "c"' in run.stdout
    assert "not validated" in probe(write_photos(gradus.folder / "fewest", {"a": 1, "b": 1})).stdout


def test_only_new_pictures_are_computed(gradus, probe, photos):
    first = probe(photos)
    assert counts_of(first) == (45, 0)
    assert identical(probe(photos).weights, first.weights)
    (photos / "a/000.png").rename(photos / "b/relabelled.png")
    (photos / "a/001.png").unlink()
    write_photos(photos, {"d": 3}, side=32, seed=1)
    assert counts_of(probe(photos)) == (3, 44)


def test_other_weights_or_preprocessing_get_features_of_their_own(gradus, backbone, probe, photos):
    probe(photos)
    other = shutil.copytree(backbone[0], gradus.folder / "other")
    assert counts_of(probe(photos, model__weights=other)) == (0, 45)
    with (other / "model.safetensors").open("r+b") as file:
        file.seek(-4, 2)
        file.write(np.float32(0.25).tobytes())
    changes = [{"model__weights": other}, {"model__input_size": 48}, {"model__pooling": "token_and_mean"}]
    changes += [{"data__val_transforms": "[]"}, {"precision": "bf16"}, {"model__norm_epsilon": 0.01}]
    for change in changes:
        assert counts_of(probe(photos, **change)) == (45, 0), change


def test_damage_to_the_cache_costs_only_the_damaged_rows(gradus, probe, photos):
    first = probe(photos)
    (folder,) = gradus.folder.glob("cache/gradus/features/*")
    with (folder / "features").open("r+b") as file:
        file.write(bytes(8))
    (folder / "digests").write_bytes((folder / "digests").read_bytes()[:-5])
    again = probe(photos)
    assert counts_of(again) == (2, 43)
    assert_close(again.weights, first.weights)


def test_the_cache_keeps_within_its_limit_by_dropping_the_least_recently_used(gradus, probe, photos):
    limit = {"probe__cache_limit": "75KB"}  # Each size takes 35 KB.
    for side in (16, 32, 16, 48):
        probe(photos, model__input_size=side, **limit)
    assert sum(path.stat().st_size for path in gradus.folder.glob("cache/gradus/features/*/*")) <= 75_000
    assert [counts_of(probe(photos, model__input_size=side))[0] for side in (16, 48, 32)] == [0, 0, 45]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_pass_that_is_stopped_goes_on_where_it_was(gradus, backbone, probe, stop):
    photos = write_photos(gradus.folder / "photos", {"a": 40, "b": 40})
    settings = {"model__input_size": 224, "batch_size": 2, "run_dir": "run"}
    with gradus.started(photos, model__weights=backbone[0], recipe="probe", **settings) as process:
        while not any(path.stat().st_size for path in gradus.folder.glob("cache/gradus/features/*/digests")):
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(stop)
        assert process.wait() in (-stop, 128 + stop)
    computed, cached = counts_of(probe(photos, **settings))
    assert computed > 0
    assert cached > 0


def test_a_finished_run_needs_neither_its_first_weights_nor_the_cache(gradus, backbone, probe, photos):
    settings = {"model__weights": shutil.copytree(backbone[0], gradus.folder / "weights"), "run_dir": "run"}
    first = probe(photos, **settings)
    shutil.rmtree(gradus.folder / "weights")
    shutil.rmtree(gradus.folder / "cache")
    again = probe(photos, **settings, num_epochs=3)
    assert identical(again.weights, first.weights)
    assert "num_epochs has no effect on a probe" in again.stdout


def test_the_run_folder_has_the_model_even_if_the_export_goes_elsewhere(gradus, probe, photos):
    run = probe(photos, export__dir="elsewhere")
    assert identical(load_file(gradus.folder / "elsewhere/model.safetensors"), run.weights)
    for use in ("result", "last", "best"):
        assert gradus.evaluate(run.folder, f"--use={use}")["examples"] == 45


def test_ranks_share_the_pass_and_a_bad_file_is_left_out(gradus, probe, photos):
    (photos / "b/bad.png").write_bytes(b"not a picture")
    together = probe(photos, gradus.on(2), batch_size=4)
    assert counts_of(together) == (45, 0)
    assert together.stderr.count("bad.png") == 1
    shutil.rmtree(gradus.folder / "cache")
    assert_close(probe(photos).weights, together.weights)
    assert counts_of(probe(photos)) == (0, 45)


def test_features_that_outgrow_the_memory_limit_stay_on_disk(gradus, data):
    """The features take 12 MiB, which is more than the reserve of the plan."""
    start = gradus.train(data(shape=(4, 4), classes=2), num_epochs=1)
    settings = {"model__weights": start.export, "recipe": "probe", "batch_size": 256}
    run = gradus.measure(data(12_000, 0, "many", shape=(4, 4), classes=2), **settings, memory_limit="54MiB")
    assert run.peak <= run.planned <= run.limit
    assert run.metrics[0]["accuracy"] > 0.9


def test_a_run_folder_as_weights_is_scored_only_on_pictures_that_it_has_not_seen(gradus, probe, photos):
    first = probe(photos)
    write_photos(photos, {"d": 6}, side=32, seed=1)
    second = probe(photos, model__weights=first.folder)
    assert "keeps what it knew of 3 of the 4 classes" in second.stdout
    assert counts_of(second) == (6, 45)
    assert second.metrics[0]["examples"] == 6
    other = probe(write_photos(gradus.folder / "other", COUNTS, seed=2), model__weights=second.folder)
    lone = shutil.copy(first.export, gradus.folder / "lone.safetensors")
    for weights in (other.folder, lone):
        assert "not validated" in probe(photos, model__weights=weights).stdout
    held_out = probe(photos, model__weights=other.folder, data__val_fraction=0.2)
    assert "flatters" in re.search("result: .*", held_out.stdout)[0]
    assert "flatters" in gradus("eval", held_out.folder).stdout


def write_burst(folder, seed, count):
    """Pictures that differ by a little noise, as the frames of a clip do."""
    folder.mkdir(parents=True, exist_ok=True)
    for i in range(count):
        Image.fromarray(scene(32, 32, seed) // 2 + scene(32, 32, i) % 2).save(folder / f"{seed}-{i}.png")


def test_a_class_of_nearly_one_picture_is_not_scored(gradus, probe):
    for label in range(3):
        write_burst(gradus.folder / "bursts" / f"c{label}", label, 6)
    assert "not validated" in probe("bursts").stdout


def test_copies_that_are_most_of_a_class_share_a_fold(gradus, probe):
    """The labels are random, so only a leak could get the copies right in every class."""
    for label in range(6):
        for picture, count in enumerate((30, 1, 1, 1, 1)):
            write_burst(gradus.folder / "bursts" / f"c{label}", 10 * label + picture, count)
    (scores,) = probe("bursts").metrics
    assert scores["examples"] == 6 * 34
    assert scores["accuracy"] < 0.6


@pytest.mark.parametrize("file", ["checkpoints/probe.safetensors", "export/model.safetensors"])
def test_the_same_command_mends_a_damaged_file(gradus, probe, photos, file):
    first = probe(photos, run_dir="run")
    (first.folder / file).write_bytes((first.folder / file).read_bytes()[:-9])
    assert identical(probe(photos, run_dir="run").weights, first.weights)


def test_a_model_without_a_dense_head_is_refused(gradus, data):
    source = data(4, 0, shape=(33, 33, 3), classes=2)
    start = gradus.train(source, model__name="upstride/SqueezeNet", num_train_steps=1)
    assert "ends in a real dense layer" in gradus.refuses(source, model__weights=start.folder, recipe="probe")


def test_check_and_bench_plan_a_probe_and_write_no_features(gradus, backbone, photos):
    settings = as_arguments({"model__weights": backbone[0], "recipe": "probe"})
    assert json.loads(gradus("check", photos, *settings, "--json").stdout)["train_examples"] == 45
    kernels = json.loads(gradus("bench", *settings, "--seconds=0", "--profile", "--json").stdout)["kernels"]
    assert not any("gradient" in kernel["name"] for kernel in kernels)
    assert not (gradus.folder / "cache/gradus/features").exists()
