"""Compiles StableHLO for absent H100s with NVIDIA's plugin, and measures what XLA makes of it."""

import ctypes
import json
import math
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

PACKAGES = Path(__file__).resolve().parent.parent / ".deps/gpu_check/lib/python3.12/site-packages"
PLUGIN = PACKAGES / "jax_plugins/xla_cuda13/xla_cuda_plugin.so"
H100 = Path(__file__).with_name("h100.txtpb")
# On a GPU, XLA times Triton's products against cuBLAS's. Here it cannot, and would take untuned ones.
FLAGS = (
    "--xla_gpu_enable_triton_gemm=false "
    "--xla_gpu_cudnn_deviceless_compilation_mode=CUDNN_DEVICELESS_COMPILATION_ALWAYS"
)
ARRAY = re.compile(r"\b(pred|[a-z]+\d+)\[([\d,]*)\]")
INSTRUCTION = re.compile(r"^ +(?:ROOT )?%(\S+) = (.*?) ([a-z][\w-]*)\((.*?)\)(,.*)?$", re.M)


@dataclass(frozen=True)
class Array:
    element: str
    shape: tuple[int, ...]

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * int(re.sub(r"\D", "", self.element) or 8) // 8


@dataclass(frozen=True)
class Instruction:
    """One line of the optimised program."""

    op: str  # For a library call, its target.
    results: list[Array]
    operands: list[Array]
    attributes: str

    @property
    def is_library_call(self) -> bool:
        return self.op.startswith(("__cudnn$", "__cublas$"))

    def library_flops(self) -> int:
        shapes = [array.shape for array in self.operands]
        result = self.results[0].shape
        if self.op.startswith("__cudnn$fmha"):
            # The backward call computes the scores again, so it has five products for the forward one's two.
            return 2 * math.prod(shapes[0]) * shapes[1][1] * (5 if "Backward" in self.op else 2)
        if self.op.startswith("__cublas$"):
            config = json.loads(self.attributes.split("backend_config=")[1])["gemm_backend_config"]
            summed = config["dot_dimension_numbers"]["lhs_contracting_dimensions"]
            return 2 * math.prod(result) * math.prod(shapes[0][int(axis)] for axis in summed)
        kernel = result if "BackwardFilter" in self.op else shapes[1]
        output = shapes[1 if "BackwardFilter" in self.op else 0] if "Backward" in self.op else result
        kernel_axes = self.attributes.split("dim_labels=")[1].split("_")[1]
        return 2 * math.prod(output) * math.prod(kernel) // kernel[kernel_axes.index("o")]


@dataclass(frozen=True)
class Compiled:
    """The figures are those of one device."""

    text: str
    instructions: list[Instruction]
    memory: int
    new_bytes: int  # Of the results that take no argument's place.
    flops: float
    bytes_moved: float


def arrays_in(text: str) -> list[Array]:
    return [Array(kind, tuple(map(int, re.findall(r"\d+", sizes)))) for kind, sizes in ARRAY.findall(text)]


def instructions_of(text: str) -> list[Instruction]:
    results: dict[str, list[Array]] = {}
    instructions = []
    for name, types, op, operands, attributes in INSTRUCTION.findall(text):
        results[name] = arrays_in(types)
        inputs = [array for operand in re.findall(r"%([\w.-]+)", operands) for array in results[operand]]
        target = re.search(r'custom_call_target="(.*?)"', attributes)
        instructions.append(Instruction(target[1] if target else op, results[name], inputs, attributes))
    return instructions


@cache
def load_plugin() -> Any:
    os.environ["XLA_FLAGS"] = f"{FLAGS} --xla_gpu_cuda_data_dir={PACKAGES}/nvidia/cu13"
    os.environ["JAX_PLATFORMS"] = "cpu"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    for library in ("cudart", "nvrtc", "cublasLt", "cublas", "cudnn"):
        ctypes.CDLL(str(next(PACKAGES.glob(f"nvidia/*/lib/lib{library}.so.*"))))
    from jaxlib import xla_client

    plugin = xla_client.load_pjrt_plugin_dynamically("cuda", str(PLUGIN))
    xla_client.initialize_pjrt_plugin("cuda")
    return plugin


def compile_for_h100(module: str, count: int = 1, options: bytes | None = None) -> Compiled:
    """Without options, which are a CompileOptionsProto, XLA's defaults hold."""
    plugin = load_plugin()
    from jax.extend.backend import get_backend
    from jax.extend.mlir import ir
    from jax.interpreters import mlir
    from jaxlib import xla_client

    xla: Any = xla_client
    topology = xla.make_c_api_device_topology(
        plugin, "cuda", target_config=H100.read_text(), topology=f"1x1x{count}"
    )
    devices = tuple(topology._make_compile_only_devices())
    with mlir.make_ir_context():
        parsed = ir.Module.parse(module)
    defaults = xla.CompileOptions()
    build = defaults.executable_build_options
    build.num_partitions = count
    build.use_spmd_partitioning = build.use_shardy_partitioner = count > 1
    chosen = xla.CompileOptions.ParseFromString(options) if options else defaults
    executable = devices[0].client.compile(parsed, xla.DeviceList(devices), chosen)
    program, sizes = executable.hlo_modules()[0], executable.get_compiled_memory_stats()
    new_bytes = sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    memory = sizes.argument_size_in_bytes + sizes.temp_size_in_bytes + new_bytes

    # XLA counts all but the library calls, whose last result is a workspace.
    costs = xla._xla.hlo_module_cost_analysis(get_backend("cpu"), program)
    text = program.to_string()
    instructions = instructions_of(text)
    calls = [instruction for instruction in instructions if instruction.is_library_call]
    flops = costs["flops"] + sum(call.library_flops() for call in calls)
    moved = costs["bytes accessed"] + sum(
        x.bytes for call in calls for x in call.operands + call.results[:-1]
    )
    return Compiled(text, instructions, memory, new_bytes, flops, moved)
