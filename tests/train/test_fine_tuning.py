import json

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.numpy import load_file, save_file

from harness import as_arguments, assert_close, checkpoints, examples, identical, state_of, write_idx
from pictures import load, scene

CONFIG = {"input_size": [3, 32, 32], "crop_pct": 0.8, "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4]}
UNCHANGED = {"optimizer__learning_rate": 0, "num_train_steps": 1, "model__freeze_statistics": True}


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """A folder as timm saves one, for 1000 classes."""
    folder = tmp_path_factory.mktemp("pretrained")
    torch.manual_seed(0)
    save_file(state_of(timm.create_model("mobilenetv3_small_100")), folder / "model.safetensors")
    config = {"architecture": "mobilenetv3_small_100", "pretrained_cfg": CONFIG}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def three_classes(gradus):
    return write_idx(gradus.folder / "three", *(examples(count, (32, 32, 3), 3) for count in (40, 9)))


def body_of(weights):
    return {name: value for name, value in weights.items() if not name.startswith("classifier")}


def test_the_body_is_loaded_and_the_head_is_fresh(gradus, pretrained, three_classes):
    run = gradus.train(three_classes, model__weights=pretrained, **UNCHANGED)
    stored = body_of(load_file(pretrained / "model.safetensors"))
    assert_close(body_of(run.weights), stored)
    assert run.weights["classifier.weight"].shape == (3, 1024)
    assert "classifier.weight and classifier.bias are for other classes" in run.stdout
    assert list(run.checkpoints) == [1]


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [(None, 'has no tensor "bn1.bias"'), (np.zeros(3, "f4"), '"bn1.bias" is [3], but the model\'s is [16]')],
)
def test_a_body_that_differs_is_refused(gradus, pretrained, three_classes, tensor, cause):
    weights = load_file(pretrained / "model.safetensors") | {"bn1.bias": tensor}
    save_file({name: value for name, value in weights.items() if value is not None}, gradus.folder / "w")
    assert cause in gradus.refuses(three_classes, model__weights="w", model__name="mobilenetv3_small_100")


def test_what_is_frozen_does_not_move_and_has_no_optimizer_state(gradus, pretrained, three_classes):
    common = {"model__weights": pretrained, "num_train_steps": 20, "optimizer__weight_decay": 0.1}
    run = gradus.train(three_classes, **common, model__freeze="['conv_*', bn1, blocks]", model__dropout=0.1)
    stored = body_of(load_file(pretrained / "model.safetensors"))
    assert identical(body_of(run.weights), stored)
    assert run.weights["classifier.bias"].any()
    assert not [
        name for name in load_file(run.checkpoints[20]) if name.startswith("state.") and "blocks" in name
    ]

    message = gradus.refuses(three_classes, **common, model__freeze="[block]")
    assert '"block" matches no parameter' in message
    assert "leaves nothing to train" in gradus.refuses(three_classes, **common, model__freeze="['*']")


def test_ranks_fine_tune_as_one_process_does(gradus, pretrained, three_classes):
    common = {"model__weights": pretrained, "model__freeze": "['conv_*', bn1, blocks]", "batch_size": 16}
    together, alone = (way.train(three_classes, **common, num_epochs=1) for way in (gradus.on(2), gradus))
    assert together.weights["classifier.bias"].any()
    assert_close(together.weights, alone.weights)
    assert together.stdout.count("are for other classes") == 1


def test_frozen_layers_cost_no_backward_pass(gradus):
    frozen = ["--model.name=resnet20", "--batch_size=2", "--model.freeze=[conv1, bn1, 'layer?']"]
    profile = json.loads(gradus("bench", *frozen, "--seconds=0", "--profile", "--json").stdout)
    assert {kernel["name"].split()[0] for kernel in profile["kernels"] if "conv" in kernel["name"]} == {
        "conv2d"
    }


def test_grey_images_get_the_sum_of_the_first_filter(gradus, pretrained, data):
    grey = data(shape=(32, 32))
    run = gradus.train(grey, model__weights=pretrained, **UNCHANGED)
    colour = load_file(pretrained / "model.safetensors")["conv_stem.weight"]
    assert_close(run.weights["conv_stem.weight"], colour.sum(1, keepdims=True))
    three = "[{normalize: {mean: [0.1, 0.2, 0.3], std: 1}}]"
    assert "normalize" in gradus.refuses(grey, model__weights=pretrained, data__train_transforms=three)


def test_the_weights_bring_their_preprocessing_and_another_one_warns(gradus, pretrained, three_classes):
    run = gradus.train(three_classes, model__weights=pretrained, num_train_steps=1, batch_size=8)
    assert run.config["data"]["val_transforms"] == [
        {"resize": {"size": 40, "filter": "bicubic"}},
        {"center_crop": 32},
        {"normalize": {"mean": CONFIG["mean"], "std": CONFIG["std"]}},
    ]
    assert "the weights expect" in run.stdout
    assert run.stderr == ""
    assert (run.config["optimizer"]["name"], run.config["batch_size"]) == ("adamw", 8)
    other = gradus.train(three_classes, model__weights=pretrained, num_train_steps=1, model__input_size=48)
    assert "not prepared as the weights expect" in other.stderr


def test_gradus_own_weights_bring_the_recipe_unless_the_user_has_another(gradus, data):
    start = {"model__weights": gradus.train(data(), num_epochs=1).export, "num_train_steps": 1}
    config = gradus.train(data(), **start).config
    assert (config["optimizer"]["name"], config["model"]["freeze_statistics"]) == ("adamw", True)
    config = gradus.train(data(), **start, optimizer__name="sgd").config
    assert (config["optimizer"]["learning_rate"], config["model"]["freeze_statistics"]) == (0.01, False)


def test_the_classifier_factor_scales_the_last_layer_alone(gradus, data):
    start, plain, scaled = (
        gradus.train(data(), num_epochs=1, **settings).weights
        for settings in ({"learning_rate": 0}, {}, {"optimizer__classifier_factor": 3})
    )
    for name, value in start.items():
        assert_close(scaled[name] - value, (plain[name] - value) * (3 if name.startswith("fc2") else 1))
    assert np.abs(plain["fc2.weight"] - start["fc2.weight"]).max() > 1e-4


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[" * 100_000, "is nested more than 16 levels deep"),
        ('{"architecture": "resnet18",\n}', "is not valid JSON in line 2"),
        (
            json.dumps({"architecture": "resnet18", "pretrained_cfg": CONFIG | {"mean": "0.5"}}),
            'lacks "mean"',
        ),
        (json.dumps({"architecture": "resnet18", "pretrained_cfg": CONFIG | {"crop_pct": 2}}), "crop is not"),
        ('{"architectures": ["ResNetForImageClassification"]}', 'lacks "pretrained_cfg"'),
        (json.dumps({"architecture": "vit_base", "pretrained_cfg": CONFIG}), "is for vit_base"),
    ],
    ids=["deep", "comma", "text", "range", "transformers", "unknown"],
)
def test_a_config_of_something_else_is_refused(gradus, data, config, cause):
    (gradus.folder / "w").mkdir()
    (gradus.folder / "w/config.json").write_text(config)
    assert cause in gradus.refuses(data(), model__weights="w")


def test_recomputing_statistics_spares_frozen_layers(gradus, pretrained, three_classes):
    run = gradus.train(three_classes, model__weights=pretrained, model__freeze="[bn1]", num_epochs=2)
    gradus("average", run.folder, "--recompute-norm")
    averaged = load_file(run.folder / "averaged/model.safetensors")
    assert_close(averaged["bn1.running_var"], run.weights["bn1.running_var"])
    assert "are needed" in gradus.fails("average", run.folder, "--recompute-norm", "--memory_limit=9MiB")


def test_recomputing_says_that_frozen_statistics_stay(gradus, pretrained, three_classes):
    run = gradus.train(three_classes, model__weights=pretrained, num_epochs=2)
    stdout = gradus("average", run.folder, "--recompute-norm").stdout
    assert "the run froze its batch-norm statistics" in stdout
    assert (
        "recomputed:"
        in gradus("average", run.folder, "--recompute-norm", "--model.freeze_statistics=false").stdout
    )


@pytest.mark.parametrize(
    ("given", "factor", "line"),
    [
        ({}, 1, "rate 0.0001,"),
        ({"learning_rate": 0.001}, 1, "rate 0.001,"),
        (
            {"learning_rate": 0.001, "optimizer__classifier_factor": 10},
            10,
            "rate 0.001 (the classifier's: 0.01),",
        ),
        (
            {"schedule": "{name: multi_step, milestones: [1], learning_rates: [0.002]}"},
            1,
            "rate 0.0001 then 0.002,",
        ),
    ],
)
def test_a_given_rate_is_multiplied_only_by_a_given_factor(gradus, data, given, factor, line):
    start = gradus.train(data(), num_epochs=1).export
    run = gradus.train(data(), model__weights=start, num_epochs=1, **given)
    assert run.config["optimizer"]["classifier_factor"] == factor
    assert line in run.stdout


def test_a_run_that_resumes_keeps_what_its_weights_brought(gradus, data):
    common = {"data__source": data(), "model__weights": gradus.train(data(), num_epochs=1).export}
    common |= {"learning_rate": 0.001, "run_dir": "run"}
    gradus.train(**common, optimizer__classifier_factor=300, num_epochs=1)
    assert "(the classifier's: 0.3)" in gradus.train(**common, num_epochs=2).stdout


@pytest.fixture
def repository(gradus, pretrained):
    """The pretrained folder with more in its config."""

    def make(preprocessing=None, **fields):
        (folder := gradus.folder / "repository").mkdir()
        (folder / "model.safetensors").symlink_to(pretrained / "model.safetensors")
        config = {"architecture": "mobilenetv3_small_100", "pretrained_cfg": CONFIG | (preprocessing or {})}
        (folder / "config.json").write_text(json.dumps(config | fields))
        return folder

    return make


@pytest.mark.parametrize(
    "preprocessing",
    [{"crop_mode": "center"}, {"crop_mode": "squash"}, {"crop_mode": "squash", "input_size": [3, 32, 48]}],
)
def test_pictures_are_prepared_as_timm_prepares_them(gradus, repository, three_classes, preprocessing):
    folder = repository(preprocessing)
    run = gradus.train(three_classes, model__weights=folder, num_train_steps=1)
    model = timm.create_model(f"local-dir:{folder}")
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    Image.fromarray(scene(70, 130)).save(gradus.folder / "photo.png")
    (ours,) = load(run.config["data"]["val_transforms"], gradus.folder / "photo.png")
    assert_close(ours / 255, transform(Image.open(gradus.folder / "photo.png")).permute(1, 2, 0))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"model_args": {"act_layer": "silu"}}, "has act_layer in its model_args"),
        ({"model_args": {"global_pool": "max"}}, "has global_pool in its model_args"),
        ({"preprocessing": {"crop_mode": "border"}}, 'has the crop_mode "border"'),
    ],
)
def test_a_config_for_another_function_is_refused(gradus, repository, three_classes, fields, cause):
    assert cause in gradus.refuses(three_classes, model__weights=repository(**fields))


def test_the_rates_in_model_args_are_honoured(gradus, repository, three_classes):
    folder = repository(model_args={"drop_rate": 0.25, "num_classes": 1000, "global_pool": "avg"})
    assert (
        gradus.train(three_classes, model__weights=folder, num_train_steps=1).config["model"]["dropout"]
        == 0.25
    )


@pytest.mark.parametrize(
    ("model", "side", "settings"),
    [
        ("upstride/SqueezeNet", 33, {}),
        ("upstride/PdartsCIFAR", 29, {}),
        ("mnist_cnn", 8, {"search__enabled": True}),
    ],
)
def test_every_kind_of_head_is_fine_tuned_to_other_classes(gradus, data, model, side, settings):
    common = {"num_train_steps": 2, "batch_size": 2, "steps_per_eval": 0}
    start = gradus.train(data(4, 0, shape=(side, side, 3), classes=4), model__name=model, **common)
    other = data(20, 0, "other", shape=(side, side, 3), classes=2)
    process = gradus(
        "train", other, *as_arguments(common | settings), f"--model.weights={start.export}", "--run_dir=run"
    )
    assert "are for other classes" in process.stdout
    weights = load_file(checkpoints(gradus.folder / "run")[2])
    kernels = [name for name, x in start.weights.items() if x.ndim > 1 and x.shape != weights[name].shape]
    assert len(kernels) == (2 if "Pdarts" in model else 1)
    assert all(len(weights[name]) == 2 and weights[name].any() for name in kernels)
