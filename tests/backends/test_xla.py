"""On XLA's CPU plugin, through PJRT's C API, a run makes the updates of the CPU back end."""

import re
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from harness import CONFIGS, assert_close, assert_same_run, public_data, relative_distance
from searches import Search


def last_state(run):
    return load_file(max(run.checkpoints.values()))


def test_random_numbers_accumulation_and_the_optimizers_state(gradus, data):
    common = {"data__source": data(80), "batch_size": 16, "gradient_accumulation_steps": 2, "num_epochs": 2}
    common |= {
        "model__dropout": 0.3,
        "ema__decay": 0.8,
        "data__mixup_alpha": 0.4,
        "optimizer__clip_norm": 0.5,
    }
    xla, cpu = gradus.train(**common, device="xla"), gradus.train(**common)
    assert "device:     xla (cpu), fp32" in xla.stdout
    assert xla.config["device"] == "xla"
    assert_close(last_state(xla), last_state(cpu))
    assert_close(xla.logged("eval", "loss"), cpu.logged("eval", "loss"))


def test_a_run_moves_between_devices_even_inside_an_update(gradus, data):
    common = {"data__source": data(64), "batch_size": 8, "gradient_accumulation_steps": 2}
    for device, steps in [("cpu", 3), ("xla", 9), ("cpu", 12)]:
        moved = gradus.train(**common, device=device, num_train_steps=steps, run_dir="moved")
    assert "resumed:    at step 9" in moved.stdout
    assert_close(last_state(moved), last_state(gradus.train(**common, num_train_steps=12)))


def test_a_resumed_run_has_the_same_bits(gradus, data):
    common = {"data__source": data(64), "batch_size": 16, "device": "xla", "optimizer__name": "adamw"}
    gradus.train(**common, num_epochs=1, run_dir="cut")
    assert_same_run(gradus.train(**common, num_epochs=2, run_dir="cut"), gradus.train(**common, num_epochs=2))


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_a_narrow_precision_learns_as_fp32_does(gradus, data, precision):
    common = {"data__source": data(128), "batch_size": 16, "num_epochs": 2, "device": "xla"}
    narrow, exact = (gradus.train(**common, precision=p).logged("train", "loss") for p in (precision, "fp32"))
    assert narrow != exact
    assert narrow == pytest.approx(exact, rel=2**-8)  # One step of bf16.


@pytest.mark.parametrize("devices", [2, 3])
def test_several_devices_agree_with_one(gradus, data, devices):
    common = {"data__source": data(9 * 12 + 7), "batch_size": 12, "num_epochs": 1, "model__dropout": 0.3}
    one = gradus.train(**common, device="xla")
    gradus.env["XLA_FLAGS"] = "--xla_dump_to=compiled"
    several = gradus.train(**common, device="xla", num_devices=devices)
    compiled = "".join(path.read_text() for path in gradus.folder.glob("compiled/*after_optimizations.txt"))
    assert " all-reduce(" in compiled
    assert f"f32[{12 // devices},8,8,32]" in compiled  # The first activation, of a device's share.
    assert "f32[12,8,8,32]" not in compiled
    assert f"device:     xla ({devices} x cpu)" in several.stdout
    assert_close(last_state(several), last_state(one))
    assert_close(several.logged("eval", "loss"), one.logged("eval", "loss"))


@pytest.mark.parametrize("group", [4, 16])
@pytest.mark.parametrize("way", ["devices", "ranks"])
def test_norm_groups_span_devices_and_ranks(gradus, data, way, group):
    source = data(16, shape=(8, 8, 3))
    common = {"data__source": source, "batch_size": 16, "num_epochs": 1, "model__norm_group": group}
    common |= {"model__name": "resnet20", "steps_per_eval": 0}
    start, one = gradus.train(**common, optimizer__learning_rate=0), gradus.train(**common)
    if way == "devices":
        two = gradus.train(**common, device="xla", num_devices=2)
    else:
        two = gradus.on(2).train(**common, device="xla")
    assert relative_distance(two.weights, one.weights, start.weights) < 1e-2
    assert_close(*({k: x for k, x in run.weights.items() if "running" in k} for run in (two, one)))


def test_ranks_accumulate_on_a_device_each(gradus, data):
    common = {"data__source": data(81), "batch_size": 8, "gradient_accumulation_steps": 2, "num_epochs": 1}
    assert_close(last_state(gradus.on(3).train(**common, device="xla")), last_state(gradus.train(**common)))


def test_mnist_reaches_98_5_percent(gradus):
    run = gradus.train(public_data("mnist"), "--config", CONFIGS / "mnist.yaml", device="xla")
    assert run.logged("eval", "accuracy")[-1] >= 0.985


def test_a_search_finds_the_same(gradus, data):
    common = {"data__source": data(60), "batch_size": 12, "num_epochs": 3, "search__warmup_epochs": 1}
    common |= {"model__name": "mnist_cnn", "search__target": "50Kparameters", "search__cost": "parameters"}
    xla, cpu = Search(gradus, **common, device="xla"), Search(gradus, **common)
    assert xla.widths == cpu.widths
    assert_close(xla.state, cpu.state)


def test_eval_takes_the_device(gradus, data):
    run = gradus.train(data(32, 21), num_epochs=1)
    xla, cpu = gradus.evaluate(run.folder, "--device=xla"), gradus.evaluate(run.folder)
    assert_close(xla.pop("loss"), cpu.pop("loss"))
    assert xla == cpu


@pytest.mark.skipif(Path("/proc/driver/nvidia").exists(), reason="this machine has NVIDIA's driver")
def test_without_a_gpu_the_error_says_what_is_missing(gradus, data):
    assert "libcuda.so.1 is missing" in gradus.refuses(data(), device="gpu:1")
    listed = gradus("devices").stdout
    assert re.search(
        r"^cpu +\d+ threads?, [\d,]+ MiB\ngpu +none: .*\n +fix: .*\nxla +\d+ x cpu$", listed, re.M
    )


@pytest.mark.parametrize("content", [None, "text"])
def test_a_file_that_is_no_plugin_is_refused(gradus, data, content):
    if content:
        (gradus.folder / "plugin.so").write_text(content)
    assert "plugin.so: gives no device" in gradus.refuses(data(), device="xla", xla__plugin="plugin.so")


@pytest.mark.parametrize("device", ["gpu:", "gpu:-1", "gpu:x", "tpu"])
def test_a_misspelt_device_is_refused(gradus, device):
    assert "gpu:N" in gradus.refuses(device=f"'{device}'")


def test_more_devices_than_there_are_are_refused(gradus, data):
    assert "cpu is one device" in gradus.refuses(data(), num_devices=2)
    assert "lower num_devices" in gradus.refuses(data(), device="xla", num_devices=999)
    several = gradus.on(2)("train", data(), "--device=xla", "--num_devices=2", status=2)
    assert "takes one device" in several.stderr
