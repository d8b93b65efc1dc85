"""Times a peer's training step. Prints a line after the first step, and then one as `gradus bench --json`.

usage: peer_step.py PEER MODEL BATCH SIDE PRECISION SECONDS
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
from typing import Any

from workloads import WORKLOADS, Workload

Step = Callable[[], None]
RANK = int(os.environ.get("OMPI_COMM_WORLD_RANK", "0"))
RANKS = int(os.environ.get("OMPI_COMM_WORLD_SIZE", "1"))


def torch_step(workload: Workload, peer: str, precision: str) -> Step:
    import torch

    import torch_models

    torch.set_num_threads(len(os.sched_getaffinity(0)) // RANKS)
    model = torch_models.build(workload.model).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)
    forward = torch.compile(model) if peer == "torch_compile" else model
    if peer == "torch_ddp":
        store = f"file://{os.environ['DDP_STORE']}"
        torch.distributed.init_process_group("gloo", store, rank=RANK, world_size=RANKS)
        forward = torch.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
    images = torch.rand(workload.batch, workload.side, workload.side, workload.channels).permute(0, 3, 1, 2)
    labels = torch.randint(workload.classes, (workload.batch,))

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            loss = torch.nn.functional.cross_entropy(forward(images), labels)
        torch.autograd.backward(loss)
        optimizer.step()

    return step


def jax_step(workload: Workload) -> Step:
    import jax
    import optax

    import flax_models

    key = jax.random.key(0)
    images = jax.random.uniform(key, (workload.batch, workload.side, workload.side, workload.channels))
    labels = jax.random.randint(key, (workload.batch,), 0, workload.classes)
    model = flax_models.build(workload.model)
    optimizer = optax.sgd(0.01, 0.9)
    others = dict(jax.jit(model.init)(key, images))
    parameters = others.pop("params")
    state = (parameters, others, optimizer.init(parameters))

    def update(state: Any, images: jax.Array, labels: jax.Array) -> Any:
        def loss(parameters: Any) -> Any:
            logits, others = model.apply({"params": parameters, **state[1]}, images, mutable=["batch_stats"])
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), others

        gradients, others = jax.grad(loss, has_aux=True)(state[0])
        updates, slots = optimizer.update(gradients, state[2])
        return optax.apply_updates(state[0], updates), others, slots

    compiled = jax.jit(update, donate_argnums=0)

    def step() -> None:
        nonlocal state
        state = jax.block_until_ready(compiled(state, images, labels))  # type: ignore[no-untyped-call]

    return step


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
    peer, model, batch, side, precision, seconds = sys.argv[1:]
    workload = dataclasses.replace(WORKLOADS[model], batch=int(batch) // RANKS, side=int(side))
    if peer != "torch_stock":
        keep_freed_memory()
    step = jax_step(workload) if peer == "jax" else torch_step(workload, peer, precision)
    step()
    print("train steps: 1", flush=True)
    step()
    times: list[float] = []
    while on_any_rank(len(times) < 3 or sum(times) < float(seconds)):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    print(json.dumps({"step_ms": 1e3 * statistics.median(times), "peak_memory_bytes": peak}))


if __name__ == "__main__":
    main()
