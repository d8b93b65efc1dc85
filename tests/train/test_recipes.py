"""Which recipe a command gets, how fine-tuning starts and ends, and what a time limit picks."""

import re
import shutil

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file

from harness import as_arguments, assert_close, assert_same_run, identical
from pictures import write_photos
from pretrained import save_backbone

DEFAULT = "timm/vit_small_patch14_dinov2.lvd142m"


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    save_backbone(folder := tmp_path_factory.mktemp("backbone"))
    return folder


@pytest.fixture
def photos(gradus):
    return write_photos(gradus.folder / "photos", {"a": 10, "b": 10, "c": 10})


@pytest.mark.parametrize(
    ("settings", "recipe", "model"),
    [
        ({}, "probe", DEFAULT),
        ({"seed": 1, "data__val_fraction": 0.2, "tensorboard__enabled": False}, "probe", DEFAULT),
        ({"num_epochs": 1}, "finetune", DEFAULT),
        ({"model__freeze_statistics": False}, "finetune", DEFAULT),
        ({"learning_rate": 0.001}, "finetune", DEFAULT),
        ({"model__name": "resnet20"}, "scratch", "resnet20"),
        ({"model__factor": 2}, "scratch", "mnist_cnn"),
        ({"recipe": "scratch"}, "scratch", "mnist_cnn"),
    ],
)
def test_auto_takes_the_first_match_and_check_needs_no_weights(gradus, photos, settings, recipe, model):
    stdout = gradus("check", photos, *as_arguments(settings), "--model.input_size=14").stdout
    assert re.search(r"recipe: +(\w+)", stdout)[1] == recipe
    assert model in re.search("model: .*", stdout)[0]


def test_arrays_and_other_dialects_train_from_scratch(gradus, photos, data):
    (gradus.folder / "flax.py").write_text("def get_config():\n  config.num_epochs = 1\n")
    assert gradus.train(data(), num_epochs=1).config["recipe"] == "scratch"
    assert gradus.train(photos, config="flax.py").config["recipe"] == "scratch"


def test_without_a_network_the_error_names_both_ways_out(gradus, photos):
    message = gradus.refuses(photos)
    assert "--model.weights=FOLDER --recipe=probe" in message
    assert "--recipe=scratch" in message


def test_the_bare_command_probes_dinov2_and_a_setting_for_gradients_starts_another_run(gradus, photos):
    cached = gradus.folder / "cache/huggingface/hub" / f"models--{DEFAULT.replace('/', '--')}"
    save_backbone(cached / "snapshots" / ("a" * 40), "vit_small_patch14_dinov2", 28)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("a" * 40)
    command = ["train", photos, "--model.input_size=14"]
    assert "cross-validated" in gradus(*command).stdout
    assert "fitted already" in gradus(*command).stdout
    tuned = gradus(*command, "--num_train_steps=1")
    assert "0 computed and 30 from the cache" in tuned.stdout
    assert "adamw, rate 1e-05," in tuned.stdout
    assert tuned.stderr == ""
    assert len(list(gradus.folder.glob("runs/*"))) == 2


def test_a_recipe_needs_weights_and_a_search_takes_none(gradus, photos):
    assert "knows of none" in gradus.refuses(photos, recipe="probe", model__name="resnet20")
    assert "does not go with a search" in gradus.refuses(photos, recipe="probe", search__enabled=True)


def test_fine_tuning_starts_from_a_probe(gradus, backbone, photos):
    common = {"model__weights": backbone, "data__val_fraction": 0.3}
    probe = gradus.train(photos, **common, recipe="probe")
    tuned = gradus.train(photos, **common, learning_rate=0, num_train_steps=1, ema__decay=0.9)
    assert_close(tuned.last_weights, probe.weights)
    assert_close(tuned.last_state["state.ema.head.weight"], probe.weights["head.weight"])


def test_the_probe_is_handed_over_if_it_validates_better(gradus, backbone, photos):
    common = {"model__weights": backbone, "data__val_fraction": 0.3, "run_dir": "run"}
    ruined = gradus.train(photos, **common, learning_rate=0.1, num_epochs=2)
    assert "result: the probe that the run started from" in ruined.stdout
    assert identical(
        load_file(backbone / "model.safetensors"),
        {k: v for k, v in ruined.weights.items() if "head" not in k},
    )
    result, last = (gradus.evaluate("run", f"--use={use}") for use in ("result", "last"))
    assert f"accuracy: {100 * result['accuracy']:.2f} on 9" in ruined.stdout
    assert result["accuracy"] > last["accuracy"]
    assert identical(gradus.train(photos, **common).weights, ruined.weights)


def test_a_fine_tuned_transformer_resumes_exactly_and_is_the_same_however_the_work_is_divided(
    gradus, backbone, photos
):
    common = {
        "model__weights": backbone,
        "schedule__name": "constant",
        "optimizer__name": "sgd",
        "batch_size": 8,
    }
    common |= {"model__drop_path": 0.1, "learning_rate": 0.001, "steps_per_eval": 0}
    whole = gradus.train(photos, **common, num_train_steps=3)
    gradus.train(photos, **common, num_train_steps=1, run_dir="broken")
    assert_same_run(gradus.train(photos, **common, num_train_steps=3, run_dir="broken"), whole)
    assert_close(gradus.on(2).train(photos, **common, num_train_steps=3).weights, whole.weights)


@pytest.mark.parametrize("model", ["vit_tiny_patch16_224", "convnext_atto"])
def test_a_memory_limit_holds_and_changes_no_update(gradus, photos, model):
    common = {"model__name": model, "model__input_size": 128, "batch_size": 16, "num_train_steps": 1}
    free = gradus.measure(photos, **common)
    bound = gradus.measure(photos, **common, memory_limit=f"{int(0.75 * free.planned)}MiB")
    assert "micro-batches" in bound.stdout
    assert bound.peak <= bound.limit
    assert_close(bound.weights, free.weights)


def test_a_run_folder_as_weights_keeps_the_rows_of_the_classes_that_remain(gradus, backbone, photos):
    first = gradus.train(photos, model__weights=backbone, recipe="probe")
    shutil.rmtree(photos / "a")
    write_photos(photos, {"bb": 10}, seed=1)
    second = gradus.train(photos, model__weights=first.folder, learning_rate=0, num_train_steps=1)
    assert second.config["data"]["classes"] == ["b", "bb", "c"]
    for name in ("head.weight", "head.bias"):
        np.testing.assert_array_equal(second.last_weights[name][[0, 2]], first.weights[name][1:])
        assert second.last_weights[name][1].any()
    assert "were trained on 2 of the validation images" in second.stdout


def test_a_time_limit_picks_the_epochs_and_the_run_keeps_them(gradus, data):
    assert "is too short" in gradus.refuses(data(), time_limit="0.001s")
    assert "a time with a unit" in gradus.refuses(data(), time_limit=10)
    command = ["train", data(), "--time_limit=10h", "--checkpoint.every_epochs=0"]
    assert "10h, for 100 epochs" in gradus(*command).stdout
    assert "all steps are done" in gradus(*command).stdout
    assert "10h, for 2 epochs" in gradus(*command, "--num_epochs=2", "--run_dir=given").stdout


def updates_of(run):
    optimizer = run.config["optimizer"]
    return optimizer["name"], optimizer["learning_rate"], run.config["schedule"]["name"]


MODERN, PLAIN = ("muon", 0.01, "one_cycle"), ("sgd", 0.01, "constant")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, MODERN),
        ({"batch_size": 4, "gradient_accumulation_steps": 16, "loss__label_smoothing": 0.1}, MODERN),
        ({"batch_size": 4}, ("adamw", 0.003, "one_cycle")),
        (
            {"model__name": "vit_tiny_patch16_224", "model__factor": 8, "model__input_size": 16},
            ("muon", 0.003, "one_cycle"),
        ),
        ({"optimizer__name": "sgd"}, PLAIN),
        ({"optimizer__clip_norm": 1}, PLAIN),
        ({"schedule__min_learning_rate": 0}, PLAIN),
        ({"lr": 0.5}, ("sgd", 0.5, "constant")),
        ({"data__channels": 1}, PLAIN),
    ],
)
def test_colour_pictures_train_from_scratch_with_muon_unless_the_updates_are_chosen(
    gradus, photos, settings, expected
):
    assert (
        updates_of(gradus.train(photos, num_epochs=1, **{"model__name": "resnet20"} | settings)) == expected
    )


def test_of_arrays_only_cifar_gets_muon(gradus, data):
    (cifar := gradus.folder / "cifar").mkdir()
    records = np.random.default_rng(0).integers(0, 10, (20, 3073), np.uint8)
    records.tofile(cifar / "data_batch_1.bin")
    assert updates_of(gradus.train(cifar, num_epochs=1)) == MODERN
    assert updates_of(gradus.train(data(shape=(8, 8, 3)), num_epochs=1)) == PLAIN


def test_weights_a_flax_config_and_a_search_keep_their_updates(gradus, photos):
    first = gradus.train(photos, recipe="scratch", num_epochs=1)
    assert (
        updates_of(gradus.train(photos, recipe="scratch", num_epochs=1, model__weights=first.folder)) == PLAIN
    )
    flax = gradus.folder / "default.py"
    flax.write_text("def get_config():\n  config = ConfigDict()\n  config.num_epochs = 1\n  return config\n")
    assert updates_of(gradus.train(photos, f"--config={flax}")) == PLAIN
    gradus("search", photos, "--num_epochs=2", "--search.warmup_epochs=1", "--run_dir=search")
    assert yaml.safe_load((gradus.folder / "search/config.yaml").read_text())["optimizer"]["name"] == "sgd"


def test_a_run_with_sgd_goes_on_with_it(gradus, photos):
    gradus.train(photos, recipe="scratch", num_epochs=1, optimizer__name="sgd", run_dir="earlier")
    resumed = gradus.train(photos, recipe="scratch", num_epochs=2, run_dir="earlier")
    assert_same_run(resumed, gradus.train(photos, recipe="scratch", num_epochs=2, optimizer__name="sgd"))
