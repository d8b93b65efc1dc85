"""Checks and times gradus on a machine with a GPU, and times its CPUs. Writes all results to one file."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from compare import GRADUS, HERE

OP_TESTS = "Primitive.BackendsAgree*:*/{device}:XlaBackend.*:Fp16.*:DeviceScope.*"
# Each part's share of the time. What one leaves goes to the later ones.
PARTS = {"tests": 0.35, "gpu": 0.35, "cpu": 0.3}
COMPARE = [sys.executable, str(HERE / "compare.py"), "--seconds=1"]
CPUS = len(os.sched_getaffinity(0))


@dataclass
class Report:
    file: TextIO
    deadline: float  # By time.monotonic().
    has_passed: bool = True

    def add(self, title: str, commands: list[list[str]], **variables: str) -> None:
        """Runs the commands side by side, until the deadline at most, and records what they print."""
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            logs = [Path(folder, str(number)) for number in range(len(commands))]
            processes = []
            for command, log in zip(commands, logs, strict=True):
                with log.open("w") as file:
                    processes.append(
                        subprocess.Popen(
                            command, stdout=file, stderr=file, env=os.environ | variables, process_group=0
                        )
                    )
            try:
                statuses = {process.wait(self.deadline - time.monotonic()) for process in processes}
                outcome = "done" if statuses == {0} else "FAILED"
            except subprocess.TimeoutExpired:
                outcome = "OUT OF TIME"
            finally:
                for process in processes:
                    if process.poll() is None:
                        os.killpg(process.pid, signal.SIGKILL)
            heading = f"## {title}: {outcome} in {time.monotonic() - start:.0f} s"
            print(heading, *(log.read_text() for log in logs), sep="\n\n", file=self.file, flush=True)
        print(heading, flush=True)
        self.has_passed &= outcome == "done"


def run_tests(report: Report, device: str) -> None:
    tests, workers = HERE.parent / "tests", max(1, CPUS // 3)
    ops = [f"{GRADUS}_tests", "--gtest_brief=1", f"--gtest_filter={OP_TESTS.format(device=device)}"]
    commands = [
        ["env", f"GTEST_TOTAL_SHARDS={workers}", f"GTEST_SHARD_INDEX={i}", *ops] for i in range(workers)
    ]
    commands.append(
        [sys.executable, "-m", "pytest", "-ra", f"-n{workers}", str(next(tests.rglob("test_device.py")))]
    )
    variables = {"GRADUS_BIN": str(Path(GRADUS).parent), "PYTHONPATH": str(tests / "support")}
    report.add("Ops and training", commands, GRADUS_TEST_DEVICE=device, **variables)


def time_gpu(report: Report, device: str) -> None:
    command = [*COMPARE, f"--device={device}", "--precision=bf16", "--turns=1"]
    workloads = {"resnet50": 256, "vit_small_patch16_224": 128} if device == "gpu" else {"mnist_cnn": 64}
    for model, batch in workloads.items():
        report.add(
            f"{model} on the GPU in bf16",
            [[*command, f"--models={model}", f"--batch={batch}", "--peers", "torch", "jax"]],
        )


def time_cpus(report: Report, _device: str) -> None:
    for threads in (1, 2, 4, 8, 16):
        if threads <= CPUS:
            command = [*COMPARE, f"--threads={threads}", "--models=resnet20", "--peers=torch", "--turns=2"]
            report.add(f"The CPU on {threads} threads", [command])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("results.md"))
    parser.add_argument(
        "--device", choices=["gpu", "xla"], default="gpu", help="xla is a trial without a GPU"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--minutes", type=float, default=9.5, help="what has not ended by then is stopped")
    options = parser.parse_args()

    seconds = 60 * options.minutes / sum(PARTS[part] for part in options.parts)
    with options.output.open("w") as file:
        start = time.monotonic()
        report = Report(file, start + 60)
        report.add("Devices", [[GRADUS, "devices"]])
        report.deadline = start
        for part in options.parts:
            report.deadline += seconds * PARTS[part]
            {"tests": run_tests, "gpu": time_gpu, "cpu": time_cpus}[part](report, options.device)
    sys.exit(not report.has_passed)


if __name__ == "__main__":
    main()
