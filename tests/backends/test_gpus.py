"""What gradus does with NVIDIA's driver and plugin. A mock stands in for both, over XLA's CPU plugin."""

import itertools
import re

import pytest

from harness import BIN, ROOT, assert_close, assert_same_run, checkpoints, examples, write_idx

MOCK = BIN / "libmock_gpu.so"
needs_no_real_plugin = pytest.mark.skipif(
    (ROOT / ".deps/gpu").exists(), reason="the real plugin would be found first"
)


class Machine:
    def __init__(self, gradus):
        self.gradus, self.log = gradus, gradus.folder / "log"
        (gradus.folder / "libcuda.so.1").symlink_to(MOCK)
        gradus.env |= {"LD_LIBRARY_PATH": str(gradus.folder), "MOCK_GPUS": "8", "MOCK_LOG": str(self.log)}
        gradus.env |= {"VIRTUAL_ENV": str(gradus.folder / "venv"), "PATH": "/usr/bin:/bin"}
        gradus.env["MOCK_PLUGIN"] = str(next((ROOT / ".deps/xla").rglob("xla_cpu_pjrt.so")))

    def install(self, cuda):
        folder = self.gradus.folder / f"venv/lib/python3.13/site-packages/jax_plugins/xla_cuda{cuda}"
        folder.mkdir(parents=True)
        (folder / "xla_cuda_plugin.so").symlink_to(MOCK)

    def train(self, *arguments, **settings):
        self.log.unlink(missing_ok=True)
        return self.gradus.train(*arguments, xla__plugin=MOCK, **{"num_epochs": 1} | settings)

    @property
    def calls(self):
        return self.log.read_text().splitlines()


@pytest.fixture
def machine(gradus):
    return Machine(gradus)


@needs_no_real_plugin
def test_auto_takes_a_gpu_once_there_is_a_plugin_that_its_driver_runs(gradus, machine, data):
    source = data()
    gradus.env["MOCK_CUDA"] = "12080"
    machine.install(13)
    run = gradus.train(source, num_epochs=1)
    assert run.config["device"] == "cpu"
    assert "warning: the GPU is not used (gpu needs NVIDIA's PJRT plugin" in run.stderr
    assert "plugin for CUDA 12, which is not installed" in gradus.refuses(source, device="gpu")
    machine.install(12)
    assert gradus.train(source, num_epochs=1).config["device"] == "gpu"
    assert re.search(r"^gpu:0 +cpu, 8,192 MiB$", gradus("devices").stdout, re.M)


def test_a_gpu_that_is_not_there(gradus, machine, data):
    assert "needs 3 GPUs, and NVIDIA's driver shows 1" in gradus.refuses(data(), device="gpu:2")
    gradus.env["MOCK_GPUS"] = ""
    assert "driver shows 0" in gradus.refuses(data(), device="gpu")
    assert machine.train(data()).config["device"] == "cpu"


def test_the_plugin_gets_the_settings(gradus, machine, data):
    gradus.env["MOCK_GPUS"] = "888"
    machine.train(data())
    assert machine.calls[:3] == ["preallocate=false", "memory_fraction=0.900000", "visible_devices=0"]
    machine.train(data(), device="gpu:2", gpu__preallocate=True, gpu__memory_fraction=0.25)
    assert machine.calls[:3] == ["preallocate=true", "memory_fraction=0.250000", "visible_devices=2"]


@pytest.mark.parametrize(("generation", "precision"), [("6", "fp32"), ("7", "fp16"), ("9", "bf16")])
def test_precision_auto_is_what_the_gpu_has(gradus, machine, data, generation, precision):
    gradus.env["MOCK_GPUS"] = generation
    assert machine.train(data(), precision="auto").config["precision"] == precision


def test_all_gpus_with_a_norm_group_each(gradus, machine, data):
    gradus.env["MOCK_GPUS"] = "88"
    run = machine.train(data(), batch_size=16, num_devices=0, model__norm_by_device=True)
    assert (run.config["num_devices"], run.config["model"]["norm_group"]) == (2, 8)
    assert "visible_devices=0,1" in machine.calls


def test_the_ranks_of_a_host_take_its_gpus_in_turn(gradus, machine, data):
    gradus.env["MOCK_GPUS"] = "88"
    gradus.on(3).train(data(), device="gpu", xla__plugin=MOCK, num_epochs=1)
    assert sorted(call[-1] for call in machine.calls if call.startswith("visible")) == ["0", "0", "1"]


def test_batches_go_up_as_bytes_and_figures_come_back_when_they_are_logged(gradus, machine):
    source = write_idx(gradus.folder / "data", examples(6 * 40, (16, 16, 3)), examples(4, (16, 16, 3)))
    common = {"batch_size": 40, "log_every_steps": 3, "model__name": "mnist_cnn", "num_epochs": 1}
    run = machine.train(source, **common, device="gpu")
    first_steps = itertools.takewhile(lambda call: call != "download", machine.calls[3:])
    assert list(first_steps) == ["bytes", "run", "run"] * 3  # The first run unpacks.
    on_cpu = gradus.train(source, **common, device="cpu")
    assert_close(run.weights, on_cpu.weights)
    assert_close(run.logged("step", "loss"), on_cpu.logged("step", "loss"))


def test_a_step_that_does_not_fit_is_split_into_micro_batches(gradus, machine, data):
    source = data(256, shape=(28, 28))
    gradus.env["MOCK_BYTES"] = str(40 << 20)
    run = machine.train(source, batch_size=128)
    assert "too little memory for 128 examples, so it gets 64 at a time" in run.stderr
    assert_close(run.weights, gradus.train(source, batch_size=128, num_epochs=1, device="cpu").weights)


def test_a_device_that_runs_out_of_memory_loses_no_step(gradus, machine, data):
    source = data(64)
    gradus.env["MOCK_FAILING_RUN"] = "6"
    words = [source, "--batch_size=8", "--num_epochs=1", f"--xla.plugin={MOCK}", "--run_dir=cut"]
    assert "step 6: the device is out of memory (full)" in gradus("train", *words, status=1).stderr
    assert list(checkpoints(gradus.folder / "cut")) == [5]
    del gradus.env["MOCK_FAILING_RUN"]
    assert_same_run(machine.train(source, batch_size=8, run_dir="cut"), machine.train(source, batch_size=8))
