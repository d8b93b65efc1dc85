"""Times a peer's training step. Prints a line after the first step, and then one as `gradus bench --json`.

usage: peer_step.py PEER MODEL BATCH SIDE PRECISION SECONDS [cuda]
The peer torch_ddp runs under mpirun, and its ranks meet in the file that DDP_STORE names.
"""

import ctypes
import dataclasses
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

from workloads import WORKLOADS, Workload

Steps = Callable[[int], None]  # Runs so many, and waits for the last.
RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK", "0"))
RANKS = int(os.environ.get("OMPI_COMM_WORLD_SIZE", "1"))


def torch_step(workload: Workload, peer: str, precision: str, device: str) -> Steps:
    import torch

    import torch_models

    torch.set_num_threads(len(os.sched_getaffinity(0)) // RANKS)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    model = torch_models.build(workload.model).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)
    forward = torch.compile(model) if peer == "torch_compile" else model
    if peer == "torch_ddp":
        store = f"file://{os.environ['DDP_STORE']}"
        torch.distributed.init_process_group("gloo", store, rank=RANK, world_size=RANKS)
        forward = torch.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    shape = (workload.batch, workload.side, workload.side, workload.channels)
    images = torch.rand(shape, device=device).permute(0, 3, 1, 2)
    labels = torch.randint(workload.classes, (workload.batch,), device=device)

    def steps(count: int) -> None:
        for _ in range(count):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=precision == "bf16"):
                loss = torch.nn.functional.cross_entropy(forward(images), labels)
            torch.autograd.backward(loss)
            optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()

    return steps


def jax_step(workload: Workload, precision: str, device: str) -> Steps:
    import jax

    import flax_models

    jax.config.update("jax_platforms", device)  # type: ignore[no-untyped-call]
    if precision == "fp32" and device == "cuda":
        jax.config.update("jax_default_matmul_precision", "highest")  # type: ignore[no-untyped-call]
    key = jax.random.key(0)
    images = jax.random.uniform(key, (workload.batch, workload.side, workload.side, workload.channels))
    labels = jax.random.randint(key, (workload.batch,), 0, workload.classes)
    start, compiled = flax_models.training(workload.model, precision)
    state = jax.jit(start)(images)

    def steps(count: int) -> None:
        nonlocal state
        for _ in range(count):
            state = compiled(state, images, labels)
        jax.block_until_ready(state)  # type: ignore[no-untyped-call]

    return steps


def keep_freed_memory() -> None:
    """Spares a peer the page faults of getting its activations' memory anew in every step."""
    trim_threshold, mmap_max = -1, -4  # From <malloc.h>.
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, -1)
    libc.mallopt(mmap_max, 0)


def on_any_rank(holds: bool) -> bool:
    if RANKS == 1:
        return holds
    import torch

    count = torch.tensor(int(holds))
    torch.distributed.all_reduce(count)
    return bool(count)


def main() -> None:
    peer, model, batch, side, precision, seconds, device = [*sys.argv[1:], "cpu"][:7]
    workload = dataclasses.replace(WORKLOADS[model], batch=int(batch) // RANKS, side=int(side))
    if peer != "torch_stock":
        keep_freed_memory()
    steps = (
        jax_step(workload, precision, device)
        if peer == "jax"
        else torch_step(workload, peer, precision, device)
    )
    steps(1)
    print("train steps: 1", flush=True)
    together = 10 if device == "cuda" else 1  # A GPU is kept busy from one step to the next.
    steps(together)
    times: list[float] = []
    while on_any_rank(len(times) < 3 or sum(times) < float(seconds)):
        start = time.perf_counter()
        steps(together)
        times.append(time.perf_counter() - start)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    print(json.dumps({"step_ms": 1e3 * statistics.median(times) / together, "peak_memory_bytes": peak}))


if __name__ == "__main__":
    main()
