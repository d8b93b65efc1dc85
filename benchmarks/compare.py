"""Times gradus beside its peers. They take turns, each in a new process on the same CPUs or GPU."""

import argparse
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import SMALL, WORKLOADS, Workload

HERE = Path(__file__).resolve().parent
IS_BUNDLED = (HERE.parent / "bin/gradus").exists()
GRADUS = str(HERE.parent / ("bin/gradus" if IS_BUNDLED else "build/release/bin/gradus"))
PEERS = {
    "torch_stock": "PyTorch as installed",
    "torch": "PyTorch, malloc tuned",
    "torch_compile": "torch.compile, malloc tuned",
    "jax": "JAX, malloc tuned",
}


AVX2_ONLY = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


@dataclasses.dataclass(frozen=True)
class Turn:
    step_ms: float
    first_step_s: float
    peak_mib: float


def run(command: list[str]) -> tuple[float, str]:
    """The seconds from starting the process to its line about the first step, and its last line."""
    start, first_step, line = time.perf_counter(), float("nan"), ""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or ():
            if line.startswith("train steps: 1"):
                first_step = time.perf_counter() - start
    if process.returncode != 0:
        sys.exit(f"error: {' '.join(command)} failed")
    return first_step, line


def take_turn(who: str, workload: Workload, options: argparse.Namespace) -> Turn:
    if who in ("gradus", "baseline"):
        program = GRADUS if who == "gradus" else options.baseline
        settings = [f"--model.name={workload.model}", f"--batch_size={workload.batch}"]
        settings += [f"--threads={len(os.sched_getaffinity(0))}", f"--model.input_size={workload.side}"]
        settings += [f"--precision={options.precision}", f"--device={options.device}"]
        flags = [f"--seconds={options.seconds}", "--json", *(["--avx2"] if options.avx2 else [])]
        _, line = run([program, "bench", *settings, *flags])
        with tempfile.TemporaryDirectory() as folder:
            one_step = ["--num_train_steps=1", "--log_every_steps=1", "--steps_per_eval=0"]
            first_step, _ = run([program, "train", *settings, *one_step, f"--run_dir={folder}"])
    else:
        arguments = [who, workload.model, workload.batch, workload.side, options.precision, options.seconds]
        arguments.append("cuda" if options.device == "gpu" else "cpu")
        first_step, line = run([options.python, str(HERE / "peer_step.py"), *map(str, arguments)])
    figures = json.loads(line)
    return Turn(figures["step_ms"], first_step, figures["peak_memory_bytes"] / 2**20)


def print_table(workload: Workload, turns: dict[str, list[Turn]]) -> None:
    steps = {who: statistics.median(turn.step_ms for turn in taken) for who, taken in turns.items()}
    title = f"`{workload.model}`, {workload.batch} x {workload.side} px"
    print(f"\n| {title} | step, ms | range | times gradus's | first step, s | peak MiB |")
    print("| --- | --- | --- | --- | --- | --- |")
    for who, taken in turns.items():
        times = [turn.step_ms for turn in taken]
        first_step = statistics.median(turn.first_step_s for turn in taken)
        peak = statistics.median(turn.peak_mib for turn in taken)
        print(
            f"| {PEERS.get(who, who)} | {steps[who]:.1f} | {min(times):.1f} to {max(times):.1f} "
            f"| {steps[who] / steps['gradus']:.2f} | {first_step:.2f} | {peak:.0f} |"
        )
    fastest = min(steps[who] for who in steps if who in PEERS)
    print(f"\ngradus is {fastest / steps['gradus']:.2f} times as fast as the fastest peer.", flush=True)


def print_machine(options: argparse.Namespace) -> None:
    cpu = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip("\t :")
    print(f"{cpu}, {len(os.sched_getaffinity(0))} threads", flush=True)
    if options.device == "gpu":
        subprocess.run([GRADUS, "devices"], check=True)
    for package in sorted({peer.split("_")[0] for peer in options.peers}):
        code = f"from importlib.metadata import version; print('{package}', version('{package}'))"
        subprocess.run([options.python, "-c", code], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark", description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=WORKLOADS, default=[workload.model for workload in SMALL]
    )
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--baseline", help="the program of another build of gradus, which takes turns too")
    parser.add_argument("--batch", type=int, help="in place of each workload's own")
    parser.add_argument("--side", type=int, help="in place of each workload's own")
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="of timed steps in a turn")
    parser.add_argument(
        "--precision", choices=["fp32", "bf16"], default="fp32", help="bf16 is PyTorch's autocast"
    )
    parser.add_argument(
        "--device", choices=["cpu", "xla", "gpu"], default="cpu", help="with xla, the peers are on the CPU"
    )
    parser.add_argument("--python", default=sys.executable, help="the one that has the peers")
    parser.add_argument("--avx2", action="store_true", help="holds all sides to AVX2")
    parser.add_argument("--threads", type=int, help="holds all sides to so many CPUs")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    if options.avx2:
        os.environ.update(AVX2_ONLY)

    print_machine(options)
    for model in options.models:
        usual = WORKLOADS[model]
        workload = usual.resized(options.batch, options.side)
        has_flax_model = usual in SMALL or (options.device == "gpu" and model.startswith(("resnet", "vit")))
        peers = [peer for peer in options.peers if peer != "jax" or has_flax_model]
        baseline = ["baseline"] if options.baseline else []
        turns: dict[str, list[Turn]] = {who: [] for who in ("gradus", *baseline, *peers)}
        for turn in range(options.turns):
            print(f"{model}: turn {turn + 1} of {options.turns}", file=sys.stderr)
            for who, taken in turns.items():
                taken.append(take_turn(who, workload, options))
        print_table(workload, turns)


if __name__ == "__main__":
    main()
