"""Times gradus against itself: what each circumstance costs. The two sides of a row take turns."""

import argparse
import contextlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parent.parent
GRADUS = str(ROOT / "build/release/bin/gradus")
RESNET20 = ["--model.name=resnet20", "--batch_size=128"]
RESNET18 = ["--model.name=resnet18", "--batch_size=64"]

Figures = dict[str, float]
Side = Callable[[], Figures]


def bench(*settings: str) -> Side:
    def measure() -> Figures:
        result = json.loads(subprocess.check_output([GRADUS, "bench", *settings, "--seconds=1", "--json"]))
        return {"ms": result["step_ms"], "MiB": result["peak_memory_bytes"] / 2**20}

    return measure


def train(steps: int, *settings: str) -> Side:
    """The median time from one step's line to the next, so with loading and logging."""

    def measure() -> Figures:
        with tempfile.TemporaryDirectory() as folder:
            length = [f"--num_train_steps={steps}", "--log_every_steps=1", "--steps_per_eval=0"]
            command = [GRADUS, "train", *settings, *length, f"--run_dir={folder}"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                times = [
                    time.perf_counter() for line in process.stdout or () if line.startswith("train steps")
                ]
        return {"ms": 1e3 * statistics.median(b - a for a, b in itertools.pairwise(times))}

    return measure


def multiply_and_add(threads: int) -> Side:
    """The time of 100 GFLOP in a bare FMA loop."""

    def measure() -> Figures:
        command = [GRADUS, "bench", f"--threads={threads}", "--seconds=0", "--profile", "--json"]
        return {"ms": 1e5 / json.loads(subprocess.check_output(command))["machine"]["gflops_per_second"]}

    return measure


def beside_a_busy_process(side: Side) -> Side:
    def measure() -> Figures:
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                return side()
            finally:
                busy.kill()

    return measure


@contextlib.contextmanager
def subnormal_weights() -> Iterator[str]:
    """A file for mnist_cnn whose weights are about 1e-40."""
    with tempfile.TemporaryDirectory() as folder:
        once = ["--num_train_steps=1", "--steps_per_eval=0", f"--run_dir={folder}"]
        subprocess.check_output([GRADUS, "train", "--model.name=mnist_cnn", *once])
        weights = load_file(f"{folder}/export/model.safetensors")
        save_file({name: value * 1e-38 for name, value in weights.items()}, f"{folder}/tiny.safetensors")
        yield f"{folder}/tiny.safetensors"


def rows(data: Path | None, tiny: str) -> Iterator[tuple[str, Side, Side]]:
    threads = len(os.sched_getaffinity(0))
    if data:
        mnist = [str(data / "mnist"), f"--config={ROOT}/configs/mnist.yaml"]
        cifar = [str(data / "cifar10-small"), f"--config={ROOT}/configs/cifar10_resnet20.yaml"]
        yield "`train` against `bench`, MNIST", train(200, *mnist), bench(*mnist)
        yield "`train` against `bench`, CIFAR-10", train(16, *cifar), bench(*cifar)
        for name in ("resnet18", "mobilenetv2_100"):
            photos = [str(data / "flowers"), f"--model.name={name}", "--batch_size=32"]
            yield f"`train` against `bench`, photos, `{name}`", train(6, *photos), bench(*photos)
    yield f"1 thread against {threads}, a bare FMA loop", multiply_and_add(1), multiply_and_add(threads)
    for name, model in (("mnist_cnn", ["--model.name=mnist_cnn"]), ("resnet20", RESNET20)):
        yield f"1 thread against {threads}, `{name}`", bench(*model, "--threads=1"), bench(*model)
    yield (
        "batch 640 against 64, `resnet20`",
        bench(*RESNET20, "--batch_size=640"),
        bench(*RESNET20, "--batch_size=64"),
    )
    yield "beside a busy process, `resnet20`", beside_a_busy_process(bench(*RESNET20)), bench(*RESNET20)
    still = ["--model.name=mnist_cnn", "--optimizer.learning_rate=0"]
    yield "weights of 1e-40, `mnist_cnn`", bench(*still, f"--model.weights={tiny}"), bench(*still)
    fbnet = ["--model.name=upstride/FBNet_MobileNetV2CIFARUP", "--batch_size=64"]
    yield "a supernet against its widest network", bench(*fbnet, "--search.enabled"), bench(*fbnet)
    for group in (64, 16):
        grouped = [*RESNET18, f"--model.norm_group={group}"]
        yield (
            f"700 MiB, `resnet18`, batch 64 in groups of {group}",
            bench(*grouped, "--memory_limit=700MiB"),
            bench(*grouped),
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark costs", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds mnist/, cifar10-small/ and flowers/")
    parser.add_argument("--only", default="", help="the rows whose title holds this text")
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    print("| | ms | against | ratio | peak MiB |\n| --- | --- | --- | --- | --- |")
    with subnormal_weights() as tiny:
        for title, first, second in rows(options.data, tiny):
            if options.only not in title:
                continue
            turns = list(zip(*((first(), second()) for _ in range(options.turns)), strict=True))
            ours, base = (statistics.median(turn["ms"] for turn in side) for side in turns)
            peaks = [f"{side[0]['MiB']:.0f}" for side in turns if "MiB" in side[0]]
            memory = " against ".join(peaks) if len(peaks) == 2 else ""
            print(f"| {title} | {ours:.1f} | {base:.1f} | {ours / base:.2f} | {memory} |", flush=True)


if __name__ == "__main__":
    main()
