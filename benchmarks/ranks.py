"""Times one rank on each CPU against one process on all, and against PyTorch's DistributedDataParallel. They
take turns. Then it works out a model of larger jobs from the time of one process."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

import torch_models
from workloads import WORKLOADS, Workload

HERE = Path(__file__).resolve().parent
GRADUS = HERE.parent / "build/release/bin/gradus"
CPUS = len(os.sched_getaffinity(0))
MPIRUN = [HERE.parent / ".deps/mpi/bin/mpirun", "--allow-run-as-root", "--mca", "pml", "ob1", "-n", CPUS]
MPIRUN += ["--bind-to", "none", "--mca", "btl", "self,sm"]
ALONE = "gradus, one process"
DDP = "DistributedDataParallel, malloc tuned"
SECONDS_A_MESSAGE = 30e-6


def commands_for(workload: Workload, seconds: float) -> dict[str, list[object]]:
    bench: list[object] = [
        GRADUS,
        "bench",
        f"--model.name={workload.model}",
        f"--batch_size={workload.batch}",
    ]
    bench += [f"--model.input_size={workload.side}", f"--seconds={seconds}", "--json"]
    peer = [sys.executable, HERE / "peer_step.py", "torch_ddp", workload.model, workload.batch, workload.side]
    return {
        ALONE: bench,
        "gradus, ranks": [*MPIRUN, *bench],
        "gradus, ranks with a norm group each": [
            *MPIRUN,
            *bench,
            f"--model.norm_group={workload.batch // CPUS}",
        ],
        DDP: [*MPIRUN, *peer, "fp32", seconds],
    }


def step_ms(command: list[object]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"DDP_STORE": f"{folder}/store", "GLOO_SOCKET_IFNAME": "lo"}
        output = subprocess.check_output([str(part) for part in command], env=environment, text=True)
    figures, _ = json.JSONDecoder().raw_decode(output[output.index("{") :])
    return float(figures["step_ms"])


def print_model(workload: Workload, compute: float) -> None:
    """Each machine has the workload's batch. No sending is counted as hidden behind computing."""
    model = torch_models.build(workload.model)
    sent = 4 * sum(tensor.numel() for tensor in model.state_dict().values())
    norms = sum(isinstance(layer, torch.nn.BatchNorm2d) for layer in model.modules())
    print(f"\nA model: {1e3 * compute:.0f} ms of computing, {sent:,} bytes an update, {norms} batch norms.")
    print("\n| machines | Gbit/s | step, ms | efficiency | with one norm group over all |")
    print("| --- | --- | --- | --- | --- |")
    for machines in (8, 64):
        for gigabits in (10, 100):
            latency = math.log2(machines) * SECONDS_A_MESSAGE
            buckets = math.ceil(sent / 2**20)
            step = compute + 2 * (machines - 1) / machines * 8 * sent / (1e9 * gigabits)
            step += (2 * buckets + 3) * latency
            shares = f"{compute / step:.1%} | {compute / (step + 4 * norms * latency):.1%}"
            print(f"| {machines} | {gigabits} | {1e3 * step:.0f} | {shares} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark ranks", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=WORKLOADS, default=["resnet20", "resnet18"])
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="of timed steps in a turn")
    options = parser.parse_args()
    for model in options.models:
        workload = WORKLOADS[model]
        commands = commands_for(workload, options.seconds)
        turns = [{who: step_ms(command) for who, command in commands.items()} for _ in range(options.turns)]
        steps = {who: statistics.median(turn[who] for turn in turns) for who in commands}
        print(f"\n| `{model}` on {CPUS} CPUs | step, ms | range | of one process's speed | times DDP's |")
        print("| --- | --- | --- | --- | --- |")
        for who, step in steps.items():
            times = [turn[who] for turn in turns]
            ratios = f"{steps[ALONE] / step:.0%} | {steps[DDP] / step:.2f}"
            print(f"| {who} | {step:.0f} | {min(times):.0f} to {max(times):.0f} | {ratios} |", flush=True)
        print_model(workload, steps[ALONE] / 1e3)


if __name__ == "__main__":
    main()
