"""Checks and times gradus on a machine with a GPU, and times its CPUs. Writes all results to one file."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TextIO

from compare import GRADUS, HERE

OP_TESTS = "Primitive.BackendsAgree*:*/{device}:XlaBackend.*:Fp16.*:DeviceScope.*"
PARTS = ("tests", "gpu", "cpu")


def run_section(results: TextIO, title: str, commands: list[list[str]], **variables: str) -> bool:
    """Runs the commands side by side, records what they print, and returns whether all have succeeded."""
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, str(number)) for number in range(len(commands))]
        processes = []
        for command, log in zip(commands, logs, strict=True):
            with log.open("w") as file:
                processes.append(
                    subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | variables)
                )
        passed = {process.wait() for process in processes} == {0}
        heading = f"## {title}: {'done' if passed else 'FAILED'} in {time.perf_counter() - start:.0f} s"
        print(heading, *(log.read_text() for log in logs), sep="\n\n", file=results, flush=True)
    print(heading, flush=True)
    return passed


def run_tests(results: TextIO, device: str) -> bool:
    tests, workers = HERE.parent / "tests", max(1, len(os.sched_getaffinity(0)) // 3)
    ops = [f"{GRADUS}_tests", "--gtest_brief=1", f"--gtest_filter={OP_TESTS.format(device=device)}"]
    commands = [
        ["env", f"GTEST_TOTAL_SHARDS={workers}", f"GTEST_SHARD_INDEX={i}", *ops] for i in range(workers)
    ]
    commands.append(
        [sys.executable, "-m", "pytest", "-ra", f"-n{workers}", str(next(tests.rglob("test_device.py")))]
    )
    variables = {"GRADUS_BIN": str(Path(GRADUS).parent), "PYTHONPATH": str(tests / "support")}
    return run_section(results, "Ops and training", commands, GRADUS_TEST_DEVICE=device, **variables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("results.md"))
    parser.add_argument(
        "--device", choices=["gpu", "xla"], default="gpu", help="xla is a trial without a GPU"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()

    compare = [sys.executable, str(HERE / "compare.py"), "--seconds=1"]
    with options.output.open("w") as results:
        passed = [run_section(results, "Devices", [[GRADUS, "devices"]])]
        if "tests" in options.parts:
            passed.append(run_tests(results, options.device))
        if "gpu" in options.parts:
            command = [*compare, f"--device={options.device}", "--precision=bf16", "--turns=1"]
            command += (
                ["--models=resnet50", "--batch=256"] if options.device == "gpu" else ["--models=mnist_cnn"]
            )
            passed.append(run_section(results, "The GPU in bf16", [[*command, "--peers", "torch", "jax"]]))
        for threads in (1, 2, 4, 8, 16) if "cpu" in options.parts else ():
            if threads <= len(os.sched_getaffinity(0)):
                command = [
                    *compare,
                    f"--threads={threads}",
                    "--models=resnet20",
                    "--peers=torch",
                    "--turns=3",
                ]
                passed.append(run_section(results, f"The CPU on {threads} threads", [command]))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
