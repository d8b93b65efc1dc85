"""What gradus does with NVIDIA's driver and plugin. A mock stands in for both, over XLA's CPU plugin."""

import itertools
import re
import shutil
import subprocess

import pytest
from PIL import Image

from harness import BIN, ROOT, assert_close, assert_same_run, checkpoints, examples, write_idx
from pictures import write_photos
from pretrained import save_backbone

MOCK = BIN / "libmock_gpu.so"
needs_no_real_plugin = pytest.mark.skipif(
    any((ROOT / ".deps" / name).exists() for name in ("gpu", "gpu_cuda12")),
    reason="the real plugin would be found first",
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


@needs_no_real_plugin
def test_a_v100_needs_the_plugin_for_cuda_12_and_a_t4_does_not(gradus, machine, data):
    machine.install(13)
    gradus.env |= {"MOCK_GPUS": "7", "MOCK_MINOR": "5"}
    assert gradus.train(data(), num_epochs=1).config["device"] == "gpu"
    gradus.env["MOCK_MINOR"] = "0"
    assert gradus.train(data(), num_epochs=1).config["device"] == "cpu"
    assert "plugin for CUDA 12" in gradus.refuses(data(), device="gpu")


@needs_no_real_plugin
def test_the_plugin_is_found_beside_the_python_package_in_an_inactive_environment(gradus, machine):
    machine.install(13)
    del gradus.env["VIRTUAL_ENV"]
    assert "gpu:0" not in gradus("devices").stdout
    native = gradus.folder / "venv/lib/python3.13/site-packages/gradus/native/lib"
    native.mkdir(parents=True)
    gradus.env["LD_PRELOAD"] = shutil.copy(BIN.parent / "lib/libgradus.so", native)
    assert "gpu:0" in gradus("devices").stdout


@needs_no_real_plugin
def test_a_cuda_library_that_does_not_load_is_named(gradus, machine, data):
    machine.install(13)
    library = gradus.folder / "venv/lib/python3.13/site-packages/nvidia/cudnn/lib/libcudnn.so.9"
    library.parent.mkdir(parents=True)
    library.write_text("cut short")
    assert "libcudnn.so.9: file too short" in gradus.refuses(data(), device="gpu")


@pytest.mark.parametrize(
    ("cuda", "capabilities", "environment"),
    [
        ("13.0", "9.0 7.5", "gpu"),
        ("12.8", "9.0", "gpu_cuda12"),
        ("13.1", "12.0 7.0", "gpu_cuda12"),
        ("", "", "gpu"),
    ],
)
def test_run_gpu_installs_the_cuda_that_the_machine_runs(tmp_path, cuda, capabilities, environment):
    if cuda:
        (tmp_path / "nvidia-smi").write_text(
            f'#!/bin/sh\nif [ $# = 0 ]; then echo "| Driver Version: 1.2   CUDA Version: {cuda} |"\n'
            f'else printf "%s\\n" {capabilities}; fi\n'
        )
    else:
        (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nexit 9\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    script = 'set -euo pipefail; source "$root/scripts/environments.sh"; gpu_environment'
    variables = {"root": ROOT, "PATH": f"{tmp_path}:/usr/bin:/bin"}
    assert subprocess.check_output(["bash", "-c", script], env=variables, text=True).strip() == environment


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
    assert [call for call in first_steps if call != "compile"] == [
        "bytes",
        "run",
        "run",
    ] * 3  # The first run unpacks.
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


def test_a_second_run_compiles_nothing_and_a_damaged_cache_costs_only_time(gradus, machine, data):
    source = data()
    first = machine.train(source)
    assert "compile" in machine.calls
    assert_same_run(machine.train(source), first)
    assert "compile" not in machine.calls
    for program in (gradus.folder / "cache/gradus/programs").iterdir():
        program.write_bytes(program.read_bytes()[:-1] + b"!")
    assert_same_run(machine.train(source), first)
    assert "compile" in machine.calls
    gradus.env["XDG_CACHE_HOME"] = "/proc/none"
    assert_same_run(machine.train(source), first)


def test_resized_pictures_go_up_as_bytes_in_bf16_and_exactly_in_fp32(gradus, machine):
    source = write_idx(gradus.folder / "data", examples(48, (16, 16, 3)), examples(4, (16, 16, 3)))
    common = {"batch_size": 24, "model__name": "mnist_cnn", "model__input_size": 23}
    exact = machine.train(source, **common)
    assert "bytes" not in machine.calls
    narrow = machine.train(source, **common, precision="bf16")
    assert machine.calls.count("bytes") >= 3
    assert narrow.logged("train", "loss") == pytest.approx(exact.logged("train", "loss"), rel=2**-8)


def test_attention_is_not_fused_where_the_plugin_refuses_that(gradus, machine, data):
    common = {"model__name": "vit_tiny_patch16_224", "model__factor": 8, "precision": "bf16", "batch_size": 8}
    source = data(8, shape=(32, 32, 3))
    run = machine.train(source, **common)
    assert run.stderr.count("without cuDNN's fused call") == 1
    assert_close(run.weights, gradus.train(source, **common, num_epochs=1, device="xla").weights)


def test_eval_and_predict_slice_a_batch_that_does_not_fit(gradus, machine, data):
    run = gradus.train(data(16, 101, shape=(28, 28)), num_epochs=1, batch_size=128, device="cpu")
    gradus.env["MOCK_BYTES"] = str(8 << 20)
    on_gpu = ("--device=gpu", f"--xla.plugin={MOCK}")
    assert "too little memory for 101 examples" in gradus("eval", run.folder, *on_gpu).stderr
    sliced, whole = gradus.evaluate(run.folder, *on_gpu), gradus.evaluate(run.folder, "--device=cpu")
    for key in ("loss", "accuracy", "mean_confidence"):
        assert_close(sliced[key], whole[key])

    (gradus.folder / "new").mkdir()
    for number, pixels in enumerate(examples(101, (28, 28))[0]):
        Image.fromarray(pixels).save(gradus.folder / f"new/{number}.png")
    sliced, whole = (gradus("predict", run.folder, "new", *words) for words in (on_gpu, ["--device=cpu"]))
    assert "too little memory" in sliced.stderr
    assert [line.split()[:2] for line in sliced.stdout.splitlines()] == [
        line.split()[:2] for line in whole.stdout.splitlines()
    ]
    gradus.env["MOCK_BYTES"] = str(1 << 20)
    assert "out of memory" in gradus("eval", run.folder, *on_gpu, status=1).stderr


def test_a_probes_pass_slices_a_batch_that_does_not_fit(gradus, machine):
    save_backbone(backbone := gradus.folder / "backbone")
    photos = write_photos(gradus.folder / "photos", {"a": 40, "b": 40})
    common = {"recipe": "probe", "model__weights": backbone, "batch_size": 80, "model__input_size": 112}
    whole = gradus.train(photos, **common, device="cpu")
    gradus.env |= {"MOCK_BYTES": str(24 << 20), "XDG_CACHE_HOME": str(gradus.folder / "other")}
    sliced = gradus.train(photos, **common, device="gpu", xla__plugin=MOCK)
    assert "too little memory for 80 examples" in sliced.stderr
    assert sliced.logged("eval", "loss") == pytest.approx(whole.logged("eval", "loss"), rel=1e-3)
