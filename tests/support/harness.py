"""Runs the program as a user would, and makes the files that it reads."""

import contextlib
import copy
import gzip
import itertools
import json
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors import safe_open
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("GRADUS_BIN", ROOT / "build/release/bin"))
CONFIGS = ROOT / "configs"
MPIRUN = [ROOT / ".deps/mpi/bin/mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
MPIRUN += ["--mca", "mpi_yield_when_idle", "1"]  # The ranks share their cores with other tests.
MPIRUN += ["--mca", "pml", "ob1"]
SHARED_MEMORY = ["--mca", "btl", "self,sm"]
LOOPBACK_TCP = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
# A process starts with the peak of the one that forked it, so a small one stands between.
PRINT_PEAK = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:]).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""


def public_data(name):
    folder = Path(os.environ.get("GRADUS_TEST_DATA", ROOT.parent / "shared/data")) / name
    if not folder.is_dir():
        pytest.skip(f"{name} is not in GRADUS_TEST_DATA")
    return folder


def as_arguments(settings):
    """batch_size=8, model__name="a" gives --batch_size=8 --model.name=a."""
    return [f"--{key.replace('__', '.')}={value}" for key, value in settings.items()]


def checkpoints(folder):
    """A run folder's checkpoints by step, the oldest first."""
    return {int(path.stem[5:]): path for path in sorted(folder.glob("checkpoints/step-*.safetensors"))}


def metadata_of(path):
    with safe_open(path, "np") as file:
        return file.metadata()


def progress_of(checkpoint):
    return json.loads(metadata_of(checkpoint)["gradus_progress"])


def read_until(process, start):
    """Waits for a line of a running process's output."""
    assert any(line.startswith(start) for line in process.stdout), process.stderr.read()


class Run:
    def __init__(self, folder, process):
        self.folder, self.stdout, self.stderr = folder, process.stdout, process.stderr
        self.config = yaml.safe_load((folder / "config.yaml").read_text())
        self.export = folder / "export/model.safetensors"
        self.weights = load_file(self.export)
        self.metrics = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
        self.checkpoints = checkpoints(folder)

    @property
    def last_state(self):
        """All tensors of the newest checkpoint."""
        return load_file(max(self.checkpoints.values()))

    @property
    def last_weights(self):
        """As training left them, with the running statistics. `weights` are those of the result."""
        return {name: value for name, value in self.last_state.items() if not name.startswith("state.")}

    def logged(self, kind, field):
        return [line[field] for line in self.metrics if line["kind"] == kind]


class Gradus:
    def __init__(self, folder):
        self.folder, self.numbers, self.launcher = folder, itertools.count(1), []
        self.recipe = None  # For each `train` and `check` that names no weights.
        # Should a test name a download by mistake, it fails at once and reaches no server.
        self.env = os.environ | {"XDG_CACHE_HOME": str(folder / "cache"), "GRADUS_DATA_MIRROR": "none://"}
        self.env = {name: value for name, value in self.env.items() if not name.startswith("HF_")}
        self.env |= {"HF_ENDPOINT": "none://", "CUDA_VISIBLE_DEVICES": ""}

    def on(self, ranks, transport=SHARED_MEMORY):
        """The same under mpirun."""
        launched = copy.copy(self)
        launched.launcher = [*MPIRUN, *transport, "-n", str(ranks)]
        return launched

    def __call__(self, *arguments, status=0):
        if self.recipe and arguments[0] in ("train", "check") and "model.weights" not in str(arguments):
            arguments += (f"--recipe={self.recipe}",)
        command = [*self.launcher, BIN / "gradus", *map(str, arguments)]
        process = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, text=True, timeout=900
        )
        assert process.returncode == status, process.stderr
        return process

    def train(self, *arguments, **settings):
        folder = self.folder / settings.pop("run_dir", f"run{next(self.numbers)}")
        return Run(folder, self("train", *arguments, *as_arguments(settings), f"--run_dir={folder}"))

    def peak_of(self, *arguments, status=0):
        """A command's process, and its peak of memory in MiB."""
        watched = copy.copy(self)
        watched.launcher = [sys.executable, "-c", PRINT_PEAK]
        process = watched(*arguments, status=status)
        return process, float(process.stdout.split()[-1])

    def measure(self, *arguments, **settings):
        """A run with three figures in MiB: the summary's `planned` and `limit`, and the system's `peak`."""
        watched = copy.copy(self)
        watched.launcher = [sys.executable, "-c", PRINT_PEAK]
        run = watched.train(*arguments, **settings)
        figures = re.findall(r"([\d,]+) MiB", re.search("memory: +(.*)", run.stdout)[1])
        run.planned, run.limit = (int(figure.replace(",", "")) for figure in figures)
        run.peak = float(run.stdout.split()[-1])
        return run

    @contextlib.contextmanager
    def started(self, *arguments, stdout=subprocess.PIPE, **settings):
        """Trains in the background, until the block ends at the latest."""
        command = [*self.launcher, BIN / "gradus", "train", *map(str, arguments), *as_arguments(settings)]
        with subprocess.Popen(
            command, cwd=self.folder, env=self.env, stdout=stdout, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                yield process
            finally:
                process.terminate() if self.launcher else process.kill()

    def evaluate(self, *arguments):
        return json.loads(self("eval", *arguments, "--json").stdout)

    def fails(self, *arguments):
        """Gives the one message with which a command ends, with status 2 and no file changed."""
        before = self.files()
        stderr = self(*arguments, status=2).stderr
        assert stderr.count("error: ") == 1
        assert self.files() == before
        return stderr[stderr.index("error: ") :]

    def refuses(self, *arguments, **settings):
        """Gives the one message with which training ends, with status 2 and no file changed."""
        before = self.files()
        process = self("train", *arguments, *as_arguments(settings), status=2)
        assert process.stdout == ""
        message = process.stderr[process.stderr.index("error: ") :]
        assert message.count("error: ") == 1
        assert len(message.splitlines()) <= 2
        assert self.files() == before
        assert not (self.folder / "runs").exists()
        return message

    def files(self):
        return {path: path.stat().st_mtime_ns for path in self.folder.rglob("*") if path.is_file()}


def examples(count, shape=(8, 8), classes=10, seed=0):
    """Noise whose brightness tells the label."""
    labels = (np.arange(count) % classes).astype(np.uint8)
    noise = np.random.default_rng(seed).integers(0, 160, (count, *shape))
    return (noise + (labels.astype(int) * 90 // classes).reshape(-1, *[1] * len(shape))).astype(
        np.uint8
    ), labels


def mnist(count):
    images, labels = (
        np.frombuffer(
            gzip.decompress((public_data("mnist") / f"train-{name}-ubyte.gz").read_bytes()), np.uint8
        )
        for name in ("images-idx3", "labels-idx1")
    )
    return images[16:].reshape(-1, 28, 28)[:count], labels[8:][:count]


def cifar(count):
    records = np.fromfile(public_data("cifar10-small") / "data_batch_1.bin", np.uint8).reshape(-1, 3073)[
        :count
    ]
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]


def idx_bytes(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_idx(folder, train, test=None):
    folder.mkdir(parents=True, exist_ok=True)
    for name, (images, labels) in {"train": train, **({"t10k": test} if test else {})}.items():
        (folder / f"{name}-images-idx3-ubyte").write_bytes(idx_bytes(images))
        (folder / f"{name}-labels-idx1-ubyte").write_bytes(idx_bytes(labels))
    return folder


def cifar_bytes(images, *label_columns):
    return np.column_stack([*label_columns, images.transpose(0, 3, 1, 2).reshape(len(images), -1)]).tobytes()


def assert_close(actual, expected):
    """Equal up to fp32 rounding."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for name in expected:
            np.testing.assert_allclose(actual[name], expected[name], rtol=1e-4, atol=1e-5, err_msg=name)
    else:
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def opencv_logits(path, images):
    """From float32 [N, C, H, W]."""
    import cv2  # It takes a while, and few tests need it.

    network = cv2.dnn.readNetFromONNX(str(path))
    network.setInput(np.ascontiguousarray(images))
    return network.forward()


def state_of(model):
    return {name: value.numpy().copy() for name, value in model.state_dict().items()}


def identical(a, b):
    return a.keys() == b.keys() and all(a[name].tobytes() == b[name].tobytes() for name in a)


def assert_same_run(actual, expected):
    """The same weights, the same training state and the same log, bit for bit."""
    assert identical(actual.weights, expected.weights)
    assert identical(actual.last_state, expected.last_state)
    assert actual.metrics == expected.metrics


def relative_distance(actual, expected, start):
    """The distance between two sets of parameters, over the distance that the second has moved."""
    names = [name for name in expected if name.endswith(("weight", "bias"))]

    def distance(a):
        return np.sqrt(sum(np.sum((np.float64(a[name]) - np.float64(expected[name])) ** 2) for name in names))

    return distance(actual) / distance(start)
