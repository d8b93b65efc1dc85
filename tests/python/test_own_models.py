"""Models that are Python functions."""

import functools
import json

import numpy as np
import onnxruntime
import pytest
import torch
import yaml
from safetensors.numpy import load_file, save_file

import gradus as gd
from gradus import nn
from harness import assert_close, examples, identical, metadata_of

IMAGES, LABELS = examples(32)


def small(scope, x, classes, rate=0.1, activation=gd.relu, weight=None):
    x = nn.conv2d(scope["conv"], x, 8, 3, padding=1, weight=weight)
    x = gd.flatten(gd.max_pool(activation(nn.batch_norm(scope["norm"], x))))
    return nn.dense(scope["fc"], nn.dropout(scope, x, rate), classes)


def with_every_op(scope, x, classes):
    x = nn.conv2d(
        scope["conv"], x, 6, (3, 2), stride=(1, 2), padding=(0, 2, 1, 0), dilation=(2, 1), bias=True
    )
    x = gd.where(x > 0, gd.silu(x), gd.expm1(x)) + gd.where(x < 0.1, gd.zeros_like(x), gd.hard_swish(x))
    x = gd.avg_pool(gd.max_pool(x[:, ::-1, 1:], 2, 1, 1), (2, 1)) * np.linspace(1, 2, 6)
    x = (
        gd.tanh(x)
        + gd.sin(x) * gd.cos(x)
        - gd.log(1 + gd.sqrt(1 + abs(x)))
        + gd.minimum(gd.square(x), gd.floor(x + 9))
    )
    x = gd.transpose(x, (0, 3, 1, 2)) - gd.stop_gradient(gd.max(x, (1, 2, 3), keepdims=True)) / 9
    x = gd.maximum(gd.softmax(gd.mean(x, (2, 3))), 0.1)
    return x @ scope.parameter("w", [6, classes], gd.init.normal(1)) + gd.equal(x[:, :1], 7)


def onnx_probabilities(path):
    feed = {"image": IMAGES[:, None] / np.float32(255)}
    return torch.tensor(onnxruntime.InferenceSession(path).run(None, feed)[0]).softmax(1).numpy()


def test_it_trains_as_pytorchs_copy_does():
    settings = {"data": {"source": (IMAGES, LABELS), "shuffle": False, "val_fraction": 0}, "batch_size": 32}
    model = functools.partial(small, rate=0)
    first, second = (
        load_file(
            gd.train(model=model, num_epochs=epochs, optimizer={"momentum": 0}, **settings)
            / f"checkpoints/step-{epochs:08}.safetensors"
        )
        for epochs in (1, 2)
    )
    first, second = ({name: x for name, x in one.items() if "state." not in name} for one in (first, second))
    layers = torch.nn.ModuleDict(
        {
            "conv": torch.nn.Conv2d(1, 8, 3, padding=1, bias=False),
            "norm": torch.nn.BatchNorm2d(8),
            "fc": torch.nn.Linear(128, 10),
        }
    )
    layers.load_state_dict({name: torch.tensor(value) for name, value in first.items()})
    x = torch.max_pool2d(layers.norm(layers.conv(torch.tensor(IMAGES[:, None]) / 255)).relu(), 2)
    torch.nn.functional.cross_entropy(
        layers.fc(x.permute(0, 2, 3, 1).flatten(1)), torch.tensor(LABELS)
    ).backward()
    torch.optim.SGD(layers.parameters(), 0.01).step()
    assert_close(second, {name: value.numpy() for name, value in layers.state_dict().items()})


@pytest.mark.parametrize("function", [small, with_every_op])
def test_its_run_serves_without_the_function(gradus, data, function):
    folder = data()
    run = gd.train(folder, model=function, num_epochs=2)
    expected = onnx_probabilities(run / "export/model.onnx")
    assert_close(gd.load(run).predict(IMAGES), expected)
    last = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])
    assert gradus.evaluate(run)["loss"] == pytest.approx(last["loss"], rel=1e-5)
    for precision in ("fp16", "int8"):
        gradus("export", run, f"--precision={precision}", "--output=small.onnx")
        np.testing.assert_allclose(onnx_probabilities("small.onnx"), expected, atol=0.02)
    assert gd.load(gd.average(run)).predict(IMAGES).shape == (32, 10)


def test_the_command_line_cannot_train_it(gradus, data):
    run = gd.train(data(), model=small, num_epochs=1)
    assert "is a Python function" in gradus.fails("train", "--config", run / "config.yaml", "--num_epochs=2")
    assert "is a Python function" in gradus.fails("average", run, "--recompute-norm")


def test_accumulation_and_resuming_keep_its_updates():
    def weights(**settings):
        run = gd.train((IMAGES, LABELS), model={"name": small, "norm_group": 4}, **settings)
        return load_file(run / "export/model.safetensors")

    whole = weights(batch_size=8, num_epochs=2, run_dir="whole")
    assert_close(weights(batch_size=4, gradient_accumulation_steps=2, num_epochs=2), whole)
    weights(batch_size=8, num_epochs=1)
    assert identical(weights(batch_size=8, num_epochs=2), whole)


def test_a_changed_function_is_another_run():
    changes = [{}, {"rate": 0.2}, {"activation": gd.silu}, {"weight": gd.init.normal(0.01)}]
    models = [functools.partial(small, **change) for change in changes]
    runs = [gd.train((IMAGES, LABELS), model=model, num_epochs=1) for model in models]
    assert len(set(runs)) == 4
    with pytest.raises(gd.Error, match=r"differs in model\.name"):
        gd.train((IMAGES, LABELS), model=models[1], run_dir=runs[0])
    # Users' runs resume only while their functions keep their names.
    assert yaml.safe_load((runs[0] / "config.yaml").read_text())["model"]["name"] == "python/small-de611519"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda s, x, k: None, "returns None"),
        (lambda s, x, k: small(s, x, 3), "must be f32 [batch, 10]"),
        (lambda s, x, k: nn.dense(s, x, k), "use flatten"),
        (lambda s, x, k: gd.flatten(x)[:, :k], "no parameters"),
        (lambda s, x, k: small(s, x, k) * gd.Variable(1.0), "outside its scope"),
        (lambda s, x, k: small(s, x, k) + gd.random_normal([k]), "outside its scope"),
        (lambda s, x, k: small(s["state"], x, k), "the optimizer's"),
        (lambda s, x, k: small(s[s.training], x, k), "other variables"),
        (lambda s, x, k: small(s, x, k) * np.random.default_rng().random(), "each time"),
        (lambda s, x, k: small(s, x - gd.max(x), k), "over the batch"),
        (lambda s, x, k: gd.cast(gd.cast(small(s, x, k), gd.i32), gd.f32), "cannot be saved"),
    ],
)
def test_a_function_that_cannot_serve_is_refused_before_training(gradus, function, message):
    with pytest.raises(gd.Error) as raised:
        gd.train((IMAGES, LABELS), model=function)
    assert message in str(raised.value)
    assert not gradus.files()


def test_its_name_follows_each_first_weight_and_no_unused_op():
    def run_of(weight, looks_around):
        def model(scope, x, classes):
            if looks_around:
                gd.exp(x)
            return nn.dense(scope, gd.flatten(x), classes, weight=gd.init.constant(weight))

        return gd.train((IMAGES, LABELS), model=model, num_epochs=1)

    weight = np.eye(64, 10)
    assert run_of(weight, True) == run_of(weight, False) != run_of(weight[[0, 2, 1, *range(3, 64)]], False)


def test_its_own_exception_passes_through():
    with pytest.raises(ZeroDivisionError):
        gd.train((IMAGES, LABELS), model=lambda *_: 1 / 0)


def test_a_damaged_recording_is_refused_or_computes():
    export = gd.train((IMAGES, LABELS), model=with_every_op, num_epochs=1) / "export/model.safetensors"
    metadata, weights, random = metadata_of(export), load_file(export), np.random.default_rng(0)
    texts = ["[" * 100_000, "{}", "null", metadata["gradus_graph"][:-9]]
    for _ in range(300):
        graph = json.loads(metadata["gradus_graph"])
        step = graph["steps"][random.integers(len(graph["steps"]))]
        part = step[random.integers(1, 4)]
        at = random.integers(len(part) + 1)
        part[at : at + 1] = [[], [0], [-1], [1], [3], [2**31 - 1], [-(2**31)], [2**63], ["a"]][
            random.integers(9)
        ]
        texts.append(json.dumps(graph))
    refused = 0
    for text in texts:
        save_file(weights, "damaged.safetensors", metadata | {"gradus_graph": text})
        try:
            assert gd.load("damaged.safetensors").predict(IMAGES[:2]).shape == (2, 10)
        except gd.Error:
            refused += 1
    assert refused > 100


def test_a_convolutional_head_gets_the_classifiers_rate():
    def network(scope, images, classes):
        gate = gd.sigmoid(nn.dense(scope["gate"], gd.global_avg_pool(images), 1))
        return gate * gd.global_avg_pool(nn.conv2d(scope["head"], images, classes, 1))

    def weights(**optimizer):
        run = gd.train((IMAGES, LABELS), model=network, num_train_steps=1, optimizer=optimizer)
        return load_file(run / "export/model.safetensors")

    plain, scaled, fast = weights(), weights(classifier_factor=10), weights(learning_rate=0.1)
    assert (scaled["gate.weight"] == plain["gate.weight"]).all()
    assert_close(scaled["head.weight"], fast["head.weight"])
