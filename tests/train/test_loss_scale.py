"""In fp16 the loss has a factor, which finds its own level."""

import numpy as np
import pytest
from safetensors.numpy import load_file

from harness import assert_same_run, identical


def scale_of(run):
    state = load_file(max(run.checkpoints.values()))
    return state["state.loss_scale.factor"], state["state.loss_scale.finite_updates"]


@pytest.fixture
def steep(data):
    """Its gradients are too large for the first factors."""
    settings = {"data__source": data(64), "batch_size": 4, "precision": "fp16", "num_epochs": 2}
    normalize = "[{normalize: {mean: 0, std: 0.0005}}]"
    return settings | {"data__train_transforms": normalize, "optimizer__learning_rate": 1e-9}


def test_it_doubles_after_2000_finite_updates(gradus, data):
    common = {
        "data__source": data(2100, shape=(4, 4)),
        "batch_size": 1,
        "precision": "fp16",
        "run_dir": "run",
    }
    common |= {"optimizer__learning_rate": 1e-5}
    assert scale_of(gradus.train(**common, num_train_steps=1999)) == (2**15, 1999)
    assert scale_of(gradus.train(**common, num_train_steps=2003)) == (2**16, 3)


def test_an_overflow_halves_it_and_skips_the_update_quietly(gradus, steep):
    run = gradus.train(**steep, device="xla")
    skipped = run.logged("train", "skipped_updates")[-1]
    assert skipped > 0
    assert scale_of(run)[0] == 2 ** (15 - skipped)
    assert "not finite" not in run.stderr
    assert all(np.isfinite(x).all() for x in run.weights.values())
    assert not identical(run.weights, gradus.train(**steep, device="xla", num_train_steps=1).weights)


def test_a_resume_keeps_it(gradus, steep):
    steep |= {"device": "xla", "gradient_accumulation_steps": 2}
    gradus.train(**steep | {"num_epochs": 1}, run_dir="cut")
    assert_same_run(gradus.train(**steep, run_dir="cut"), gradus.train(**steep))
