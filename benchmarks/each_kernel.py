"""Times each convolution, matmul and loop of a training step beside a library's twin, by the time to be won.

The twins are PyTorch's calls of oneDNN and MKL, on the whole batch. A loop's twin is PyTorch's
compiled addition, over as many bytes, and then the convolutions that are fused with it.
"""

import argparse
import collections
import dataclasses
import json
import math
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from compare import AVX2_ONLY, GRADUS
from peer_step import keep_freed_memory
from workloads import WORKLOADS, Workload

if TYPE_CHECKING:
    import torch

Shape = tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Kernel:
    """A row of the profile. Where it ran on cache tiles, the shapes are those of the whole batch."""

    op: str
    shapes: tuple[Shape, ...]
    transposed: tuple[bool, ...]

    def __str__(self) -> str:
        pairs = zip(self.shapes, self.transposed, strict=True)
        return f"{self.op} " + ", ".join(f"{list(shape)}{'^T' * turned}" for shape, turned in pairs)


@dataclasses.dataclass
class Cost:
    """Of all the calls of a kernel in one step."""

    calls: float = 0
    ms: float = 0
    gigabytes: float = 0


def profile(workload: Workload, options: argparse.Namespace) -> tuple[float, dict[Kernel, Cost]]:
    """The milliseconds of a step, and the kernels that have a twin."""
    command = [GRADUS, "bench", f"--model.name={workload.model}", f"--batch_size={workload.batch}"]
    command += [f"--model.input_size={workload.side}", "--profile", "--json", *["--avx2"] * options.avx2]
    result = json.loads(subprocess.check_output(command))
    costs: dict[Kernel, Cost] = collections.defaultdict(Cost)
    for row in result["kernels"]:
        op = row["name"].split()[0].removeprefix("fused_")
        fused = re.findall(r"with (\w+)", row["name"])
        found = re.findall(r"(\[[\d, ]*\])(\^T)?", row["name"])
        shapes = [json.loads(shape) for shape, _ in found]
        if not op.startswith(("conv2d", "matmul", "loop")):
            continue
        share = 1.0
        if op != "matmul" and len(shapes[0]) > 2 and shapes[0][0] < workload.batch:
            share = shapes[0][0] / workload.batch
            shapes[0][0] = shapes[0 if op == "loop" else -1][0] = workload.batch
        cost = costs[
            Kernel(
                " with ".join([op, *fused]), tuple(map(tuple, shapes)), tuple(bool(mark) for _, mark in found)
            )
        ]
        cost.calls += share * row["calls"]
        cost.ms += row["ms"]
        cost.gigabytes += row["gigabytes_per_second"] * row["ms"] / 1e3
    return result["step_ms"], costs


def convolution_twin(kernel: Kernel) -> Callable[[], object]:
    import torch

    x, w, y = kernel.shapes
    stride = max(1, round(x[1] / y[1]))
    padding = max(0, math.ceil(((y[1] - 1) * stride + w[0] - x[1]) / 2))
    images = torch.rand(x).permute(0, 3, 1, 2)
    filters = torch.rand(w[3], w[0], w[1], w[2]).permute(0, 3, 1, 2)
    window = ([stride] * 2, [padding] * 2, [1, 1], False, [0, 0], x[3] // w[2])
    if kernel.op == "conv2d":
        return lambda: torch.ops.aten.convolution(images, filters, None, *window)
    gradient = torch.rand_like(torch.ops.aten.convolution(images, filters, None, *window))
    wanted = [kernel.op == "conv2d_input_gradient", kernel.op == "conv2d_weight_gradient", False]
    return lambda: torch.ops.aten.convolution_backward(gradient, images, filters, None, *window, wanted)


def twin_of(kernel: Kernel) -> Callable[[], object]:
    import torch

    def matrix(position: int) -> "torch.Tensor":
        rows = torch.rand(kernel.shapes[position]).flatten(0, -2)
        return rows.T if kernel.transposed[position] else rows

    if kernel.op.startswith("conv2d"):
        return convolution_twin(kernel)
    if kernel.op == "matmul":
        a, b = matrix(0), matrix(1)
        return lambda: a @ b
    a, b, total = (torch.rand(kernel.shapes[0]) for _ in range(3))
    return lambda: torch.add(a, b, out=total)


def parts_of(fused: Kernel) -> list[Kernel]:
    """A loop, and the 1 x 1 convolutions whose epilogue or prologue it is."""
    pixels = fused.shapes[0][:3]
    products = zip(fused.op.split(" with ")[1:], fused.shapes[1:], strict=True)
    convolutions = [Kernel(op, ((*pixels, w[2]), w, (*pixels, w[3])), ()) for op, w in products]
    return [Kernel("loop", fused.shapes[:1], ()), *convolutions]


def twin_ms(kernel: Kernel, cost: Cost) -> float:
    if " with " in kernel.op:
        return sum(twin_ms(part, cost) for part in parts_of(kernel))
    call = twin_of(kernel)
    times = []
    for _ in range(6):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    calls = 1e9 * cost.gigabytes / (12 * math.prod(kernel.shapes[0])) if kernel.op == "loop" else cost.calls
    return 1e3 * statistics.median(times[1:]) * calls


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark kernels", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=WORKLOADS, default=["mnist_cnn", "resnet20"])
    parser.add_argument("--batch", type=int, help="in place of each workload's own")
    parser.add_argument("--side", type=int, help="in place of each workload's own")
    parser.add_argument("--least", type=float, default=1, help="the smallest share of a step to list, in %%")
    parser.add_argument("--avx2", action="store_true", help="holds both sides to AVX2")
    options = parser.parse_args()
    if options.avx2:
        os.environ.update(AVX2_ONLY)
    keep_freed_memory()

    for model in options.models:
        workload = WORKLOADS[model].resized(options.batch, options.side)
        step_ms, costs = profile(workload, options)
        listed = {kernel: cost for kernel, cost in costs.items() if 100 * cost.ms >= options.least * step_ms}
        rows = [(kernel, cost.ms, twin_ms(kernel, cost)) for kernel, cost in listed.items()]
        print(f"\n| `{model}`, a step of {step_ms:.1f} ms | % of it | ms | the twin's | ms to be won |")
        print("| --- " * 5 + "|")
        for kernel, ours, theirs in sorted(rows, key=lambda row: row[2] - row[1]):
            cells = f"{100 * ours / step_ms:.1f} | {ours:.2f} | {theirs:.2f} | {ours - theirs:.2f}"
            print(f"| {kernel} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
