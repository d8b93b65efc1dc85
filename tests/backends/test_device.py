"""A run on the XLA back end makes the updates of the CPU back end.

GRADUS_TEST_DEVICE=gpu runs these tests on a GPU. By default they use XLA's CPU plugin.
"""

import os
import re

import pytest

from harness import CONFIGS, assert_close, assert_same_run, public_data, relative_distance
from searches import Search

DEVICE = os.environ.get("GRADUS_TEST_DEVICE", "xla")


@pytest.fixture
def gradus(gradus):
    gradus.env["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    return gradus


def test_random_numbers_accumulation_and_the_optimizers_state(gradus, data):
    common = {"data__source": data(80), "batch_size": 16, "gradient_accumulation_steps": 2, "num_epochs": 2}
    common |= {
        "model__dropout": 0.3,
        "ema__decay": 0.8,
        "data__mixup_alpha": 0.4,
        "optimizer__clip_norm": 0.5,
    }
    xla, cpu = gradus.train(**common, device=DEVICE), gradus.train(**common, device="cpu")
    assert re.search(rf"device: +{DEVICE}.* \(.*\), fp32", xla.stdout)
    assert xla.config["device"] == DEVICE
    assert_close(xla.last_state, cpu.last_state)
    assert_close(xla.logged("eval", "loss"), cpu.logged("eval", "loss"))


def test_a_run_moves_between_devices_even_inside_an_update(gradus, data):
    common = {"data__source": data(64), "batch_size": 8, "gradient_accumulation_steps": 2}
    for device, steps in [("cpu", 3), (DEVICE, 9), ("cpu", 12)]:
        moved = gradus.train(**common, device=device, num_train_steps=steps, run_dir="moved")
    assert "resumed:    at step 9" in moved.stdout
    assert_close(moved.last_state, gradus.train(**common, num_train_steps=12, device="cpu").last_state)


def test_a_resumed_run_has_the_same_bits(gradus, data):
    common = {"data__source": data(64), "batch_size": 16, "device": DEVICE, "optimizer__name": "adamw"}
    gradus.train(**common, num_epochs=1, run_dir="cut")
    assert_same_run(gradus.train(**common, num_epochs=2, run_dir="cut"), gradus.train(**common, num_epochs=2))


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_a_narrow_precision_learns_as_fp32_does(gradus, data, precision):
    common = {"data__source": data(128), "batch_size": 16, "num_epochs": 2, "device": DEVICE}
    narrow, exact = (gradus.train(**common, precision=p).logged("train", "loss") for p in (precision, "fp32"))
    assert narrow != exact
    assert narrow == pytest.approx(exact, rel=2**-8)  # One step of bf16.


def test_mnist_reaches_98_5_percent(gradus):
    run = gradus.train(public_data("mnist"), "--config", CONFIGS / "mnist.yaml", device=DEVICE)
    assert run.logged("eval", "accuracy")[-1] >= 0.985


def test_a_search_finds_the_same(gradus, data):
    common = {"data__source": data(60), "batch_size": 12, "num_epochs": 3, "search__warmup_epochs": 1}
    common |= {"model__name": "mnist_cnn", "search__target": "50Kparameters", "search__cost": "parameters"}
    xla, cpu = Search(gradus, **common, device=DEVICE), Search(gradus, **common, device="cpu")
    assert xla.widths == cpu.widths
    assert_close(xla.state, cpu.state)


def test_eval_takes_the_device(gradus, data):
    run = gradus.train(data(32, 21), num_epochs=1, device="cpu")
    xla, cpu = gradus.evaluate(run.folder, f"--device={DEVICE}"), gradus.evaluate(run.folder, "--device=cpu")
    for key in ("loss", "mean_confidence", "calibration_error"):
        assert_close(xla.pop(key), cpu.pop(key))
    assert xla == cpu


@pytest.mark.parametrize("model", ["resnet18", "mobilenetv3_small_100"])
def test_one_update_of_a_deep_model(gradus, data, model):
    common = {"data__source": data(16, shape=(64, 64, 3)), "batch_size": 16, "num_epochs": 1}
    common |= {"model__name": model, "model__input_size": 64, "steps_per_eval": 0}
    start = gradus.train(**common, device="cpu", optimizer__learning_rate=0)
    xla, cpu = (gradus.train(**common, device=device) for device in (DEVICE, "cpu"))
    assert_close(xla.logged("train", "loss"), cpu.logged("train", "loss"))
    assert relative_distance(xla.weights, cpu.weights, start.weights) < 1e-2


def test_one_update_of_a_transformer_in_bf16(gradus, data):
    """On a GPU this has cuDNN's fused attention."""
    common = {
        "data__source": data(8, shape=(48, 48, 3)),
        "batch_size": 8,
        "num_epochs": 1,
        "steps_per_eval": 0,
    }
    common |= {"model__name": "vit_tiny_patch16_224", "model__factor": 3}
    start = gradus.train(**common, device="cpu", optimizer__learning_rate=0).weights
    narrow, exact = (
        gradus.train(**common, device=DEVICE, precision="bf16"),
        gradus.train(**common, device="cpu"),
    )
    for part in ("", "attn.qkv.weight"):
        chosen = (
            {k: x for k, x in w.items() if k.endswith(part)} for w in (narrow.weights, exact.weights, start)
        )
        assert relative_distance(*chosen) < 0.03


def test_the_optimizers_state_stays_in_fp32_with_a_batch_of_one(gradus, data):
    common = {
        "data__source": data(2, shape=(32, 32, 3)),
        "batch_size": 1,
        "num_epochs": 1,
        "steps_per_eval": 0,
    }
    common |= {"model__name": "vit_tiny_patch16_224", "model__factor": 8, "optimizer__name": "adamw"}
    state = gradus.train(**common, device=DEVICE, precision="bf16").last_state
    for name in (name for name in state if name.endswith(("pos_embed", "cls_token"))):
        assert (state[name].view("uint32") & 0xFFFF).any(), name
