"""The XLA in jaxlib, newer than the CPU plugin, compiles and runs our text for each family of models."""

import subprocess

import jax
import numpy as np
import pytest
from jax.extend.backend import get_backend, get_compile_options
from jaxlib.xla_client import DeviceList
from safetensors.numpy import load_file

from harness import BIN, assert_close, relative_distance

# A model, the side of its images, and what divides its widths.
FAMILIES = [
    ("mnist_cnn", 12, 1),
    ("resnet20", 16, 1),
    ("mobilenetv3_small_100", 64, 1),
    ("upstride/SqueezeNet", 64, 4),
    ("upstride/ResNet20CIFAR", 16, 1),
    ("upstride/MobileNetV2Cifar10", 16, 4),
    ("upstride/NASNetCIFAR", 16, 4),
    ("upstride/PdartsCIFAR", 16, 4),
    ("upstride/ShallowComplexNet", 16, 2),
    ("upstride/FBNet_MobileNetV2CIFARUP", 32, 1),
]


@pytest.mark.parametrize(("model", "side", "factor"), FAMILIES)
def test_a_step_of_each_family(tmp_path, model, side, factor):
    subprocess.run([BIN / "write_stablehlo", model, str(side), str(factor), tmp_path], check=True)
    tensors = sorted(load_file(tmp_path / "tensors.safetensors").items())
    start, expected = (
        {name.split(".", 2)[2]: x for name, x in tensors if name.startswith(kind)}
        for kind in ("argument", "result")
    )
    backend = get_backend("cpu")
    devices = DeviceList(tuple(backend.devices()[:1]))
    step = backend.compile_and_load(
        (tmp_path / "module.mlir").read_text(), devices, get_compile_options(1, 1)
    )
    results = step.execute([jax.device_put(x.copy()) for x in start.values()])
    actual = dict(zip(expected, map(np.asarray, results), strict=True))
    assert_close(actual["loss"], expected["loss"])
    assert relative_distance(actual, expected, start) < 1e-2
