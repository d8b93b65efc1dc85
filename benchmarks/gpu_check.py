"""Compiles the training and evaluation steps for H100s, without one, and checks what XLA makes of them."""

import argparse
import itertools
import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from absent_gpu import PLUGIN, Compiled, compile_for_h100, load_plugin
from compare import GRADUS
from workloads import WORKLOADS

PRECISIONS = ("fp32", "bf16", "fp16")
# One model of each family, with its batch.
FAMILIES = {
    "mnist_cnn": 256,
    "resnet18": 128,
    "mobilenetv3_small_100": 128,
    "convnext_atto": 128,
    "vit_tiny_patch16_224": 128,
    "airbench": 500,
    "upstride/SqueezeNet": 128,
}
BESIDE_FLAX = {"resnet50": 256, "vit_small_patch16_224": 128}
MOST_OF_FLAX = 1.1
# XLA computes a product with fewer elements by itself.
SMALLEST_LIBRARY_PRODUCT = 100
# What a step returns beside its variables is a few numbers, and a table of pointers.
MOST_NEW_BYTES = 64 << 10


@dataclass(frozen=True)
class Case:
    model: str
    batch: int
    precision: str
    devices: int
    optimizer: str = "sgd"

    def compile(self, steps: tuple[str, ...] = ("train", "eval")) -> Iterator[tuple[str, str, Compiled]]:
        """Yields each step's name, its module, and what XLA makes of that."""
        with tempfile.TemporaryDirectory() as folder:
            settings = ["model.name", self.model, "batch_size", str(self.batch), "precision", self.precision]
            settings += ["optimizer.name", self.optimizer]
            writer = Path(GRADUS).with_name("write_gpu_steps")
            subprocess.run([writer, folder, PLUGIN, str(self.devices), *settings], check=True, env={})
            options = Path(folder, "options.pb").read_bytes()
            for step in steps:
                module = Path(folder, f"{step}.mlir").read_text()
                yield step, module, compile_for_h100(module, self.devices, options)


QUICK = [
    Case("resnet20", 128, "bf16", 4),
    Case("mnist_cnn", 256, "fp32", 1),
    Case("mnist_cnn", 256, "fp16", 4, "muon"),
    Case("vit_tiny_patch16_224", 8, "bf16", 1),
]


def faults_of(module: str, compiled: Compiled) -> Iterator[str]:
    for instruction in compiled.instructions:
        op, result = instruction.op, instruction.results[:1]
        if op == "convolution" or (op == "dot" and math.prod(result[0].shape) >= SMALLEST_LIBRARY_PRODUCT):
            yield f"the {op} that gives {result[0]} is no library call"
        # No model here dilates, so that is a strided filter's gradient as a forward call.
        if op.startswith("__cudnn$conv") and "rhs_dilate=" in instruction.attributes:
            yield f"the gradient {result[0]} misses cuDNN's backward-filter call"
        if op.startswith(("all-reduce", "reduce-scatter")) and any(
            x.element.endswith("f16") for x in instruction.results
        ):
            yield f"{instruction.results} is summed across devices, but not in fp32"
    # As a forward call, a strided input's gradient multiplies all the gaps too. XLA has no other for groups.
    strided = re.findall(r"lhs_dilation = array<i64: (?!1, 1>).*feature_group_count = 1 ", module)
    backward = [x for x in compiled.instructions if "BackwardInput" in x.op and "stride=" in x.attributes]
    if (missed := len(strided) - len(backward)) > 0:
        yield f"{missed} strided gradients miss cuDNN's backward-input call"
    donated, kept = module.count("tf.aliasing_output"), len(re.findall(r"(may|must)-alias", compiled.text))
    if kept < donated or compiled.new_bytes > MOST_NEW_BYTES:
        yield f"donations are lost: {kept} of {donated} hold, and results take {compiled.new_bytes} new bytes"


def print_row(*cells: object, compiled: Compiled) -> None:
    figures = (
        f"{compiled.memory / 2**20:,.0f}",
        f"{compiled.flops / 1e9:,.1f}",
        f"{compiled.bytes_moved / 1e9:.2f}",
    )
    print("", *cells, *figures, "", sep=" | ", flush=True)


def check(case: Case) -> Iterator[str]:
    for step, module, compiled in case.compile():
        print_row(case.model, case.batch, case.precision, case.devices, step, compiled=compiled)
        if case.model.startswith("vit") and case.precision != "fp32":
            calls = {instruction.op for instruction in compiled.instructions}
            if "__cudnn$fmhaSoftmax" + ("Backward" if step == "train" else "") not in calls:
                yield f"{case}, {step}: attention misses cuDNN's fused call"
        yield from (f"{case}, {step}: {fault}" for fault in faults_of(module, compiled))


def check_itself() -> Iterator[str]:
    """A module with known faults must show each of them."""
    module = Path(__file__).with_name("faulty_step.mlir").read_text()
    found = "\n".join(faults_of(module, compile_for_h100(module, 2)))
    for fault in ("no library call", "backward-input call", "not in fp32", "donations are lost"):
        if fault not in found:
            yield f'the check misses "{fault}" in faulty_step.mlir'


def compare_with_flax(model: str, batch: int) -> Iterator[str]:
    import jax

    import flax_models

    side = WORKLOADS[model].side
    images = jax.ShapeDtypeStruct((batch, side, side, 3), "float32")  # type: ignore[no-untyped-call]
    labels = jax.ShapeDtypeStruct((batch,), "int32")  # type: ignore[no-untyped-call]
    start, step = flax_models.training(model, "bf16")
    lowered = step.trace(jax.eval_shape(start, images), images, labels).lower(lowering_platforms=("cuda",))
    theirs = compile_for_h100(lowered.as_text())
    _, module, ours = next(Case(model, batch, "bf16", 1).compile())
    print_row(model, batch, "bf16", 1, "train", compiled=ours)
    print_row(model, batch, "bf16", 1, "train, in Flax", compiled=theirs)
    yield from (f"{model}: {fault}" for fault in faults_of(module, ours))
    for figure in ("memory", "flops", "bytes_moved"):
        if (ratio := getattr(ours, figure) / getattr(theirs, figure)) > MOST_OF_FLAX:
            yield f"{model} has {ratio:.2f} times the {figure} of Flax's"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only a few small cases")
    parser.add_argument("--models", nargs="*", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--beside-flax", nargs="*", choices=BESIDE_FLAX, default=list(BESIDE_FLAX))
    options = parser.parse_args()
    load_plugin()

    every = itertools.product(options.models, PRECISIONS, (1, 4))
    cases = (
        QUICK
        if options.quick
        else [
            Case(model, FAMILIES[model], precision, devices, "muon" if model == "airbench" else "sgd")
            for model, precision, devices in every
        ]
    )
    print(" | model | batch | precision | GPUs | step | MiB a GPU | GFLOP a GPU | GB moved a GPU | ")
    print(" | ---" * 8 + " | ")
    faults = [*check_itself(), *(fault for case in cases for fault in check(case))]
    for model in [] if options.quick else options.beside_flax:
        faults += compare_with_flax(model, BESIDE_FLAX[model])
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
