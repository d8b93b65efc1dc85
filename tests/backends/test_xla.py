"""Several devices and ranks on XLA's CPU plugin, and the errors for devices that are not there."""

import re
from pathlib import Path

import pytest

from harness import assert_close, relative_distance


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
    assert_close(several.last_state, one.last_state)
    assert_close(several.logged("eval", "loss"), one.logged("eval", "loss"))


@pytest.mark.parametrize("devices", [2, 3])
def test_in_bf16_devices_sum_their_gradients_in_fp32(gradus, data, devices):
    common = {
        "data__source": data(16),
        "batch_size": 16,
        "num_epochs": 1,
        "device": "xla",
        "precision": "bf16",
    }
    start, one = gradus.train(**common, optimizer__learning_rate=0), gradus.train(**common)
    gradus.env["XLA_FLAGS"] = "--xla_dump_to=compiled --xla_dump_hlo_pass_re=spmd"
    several = gradus.train(**common, num_devices=devices)
    partitioned = "".join(path.read_text() for path in gradus.folder.glob("compiled/*after_spmd-part*"))
    assert set(re.findall(r"= (\w+)\[\S* all-reduce\(", partitioned)) == {"f32"}
    assert relative_distance(several.weights, one.weights, start.weights) < 2**-8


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
    assert_close(gradus.on(3).train(**common, device="xla").last_state, gradus.train(**common).last_state)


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
