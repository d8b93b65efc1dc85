import jax
import numpy as np
import optax
import pytest

import flax_models
from harness import CONFIGS, assert_close, examples, mnist, relative_distance, write_idx

LAYERS = ("conv1", "conv2", "fc1", "fc2")


def to_flax(weights):
    def kernel(weight):
        return weight.transpose(2, 3, 1, 0) if weight.ndim == 4 else weight.T

    return {
        name: {"kernel": kernel(weights[f"{name}.weight"]), "bias": weights[f"{name}.bias"]}
        for name in LAYERS
    }


def by_name(tree):
    return {
        f"{name}.{ours}": tree[name][theirs]
        for name in LAYERS
        for ours, theirs in (("weight", "kernel"), ("bias", "bias"))
    }


@pytest.mark.parametrize("source", [mnist, lambda count: examples(count, (28, 28))], ids=["mnist", "noise"])
def test_the_accumulation_recipe_matches_multi_steps(gradus, source):
    images, labels = source(320)
    recipe = [write_idx(gradus.folder / "data", (images, labels), (images[:10], labels[:10]))]
    recipe += [
        "--config",
        CONFIGS / "mnist_accumulation.yaml",
        "--batch_size=16",
        "--gradient_accumulation_steps=2",
    ]
    start = to_flax(gradus.train(*recipe, num_train_steps=1).weights)
    run = gradus.train(*recipe, num_train_steps=20, log_every_steps=1)

    optimizer = optax.MultiSteps(optax.sgd(0.1, 0.9, nesterov=True), 2)

    @jax.jit
    def step(parameters, state, x, y):
        def loss(parameters):
            logits = flax_models.MnistCnn().apply({"params": parameters}, x)
            return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean()

        value, gradients = jax.value_and_grad(loss)(parameters)
        updates, state = optimizer.update(gradients, state, parameters)
        return optax.apply_updates(parameters, updates), state, value

    parameters, state, losses = start, optimizer.init(start), []
    for x, y in zip(
        np.split(np.float32(images[..., None]) / 255, 20), np.split(np.int32(labels), 20), strict=True
    ):
        parameters, state, loss = step(parameters, state, x, y)
        losses.append(loss)
    assert_close(run.logged("step", "loss"), losses)
    assert relative_distance(by_name(to_flax(run.weights)), by_name(parameters), by_name(start)) < 1e-3


def test_warmup_cosine_is_optaxs(gradus, data):
    schedule = "{name: warmup_cosine, warmup_epochs: 1.5, final_learning_rate: 0.001}"
    run = gradus.train(data(), batch_size=8, log_every_steps=1, schedule=schedule)
    theirs = optax.warmup_cosine_decay_schedule(0, 0.01, warmup_steps=6, decay_steps=20, end_value=0.001)
    np.testing.assert_allclose(run.logged("step", "learning_rate"), theirs(np.arange(20)), rtol=1e-5)
