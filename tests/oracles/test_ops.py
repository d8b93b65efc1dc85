import subprocess

import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from harness import BIN


def on_images(function):
    """From our [N, H, W, C] and [H, W, in, out] to PyTorch's layouts, and back."""

    def converted(x, *others):
        others = [other.permute(3, 2, 0, 1) if other.ndim == 4 else other for other in others]
        return function(x.permute(0, 3, 1, 2), *others).permute(0, 2, 3, 1)

    return converted


def attention(qkv, heads):
    q, k, v = qkv.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    return functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


CASES = {
    "attention": lambda x: attention(3 * x, 2),
    "layer_norm": lambda x, w, b: functional.layer_norm(x, (6,), w, b, 1e-3),
    "gelu": lambda x: functional.gelu(5 * x),
    "batched_matmul": lambda a, b, c: a @ b @ c,
    "conv": on_images(lambda x, w: functional.conv2d(x, w, None, (2, 1), (1, 2), (1, 3), 3)),
    "uneven_conv": on_images(lambda x, w: functional.conv2d(functional.pad(x, (1, 3, 0, 2)), w, stride=2)),
    "max_pool": on_images(lambda x: functional.max_pool2d(x.relu(), 3, 2, 1)),
    "avg_pool": on_images(lambda x: functional.avg_pool2d(x, 3, 2, 1)),
    "batch_norm": on_images(
        lambda x, w, b: torch.cat([functional.batch_norm(g, None, None, w, b, True) for g in x.split(2)])
    ),
    "shapes": lambda x: x[:, 1:-1:3].permute(0, 3, 1, 2).flatten(1),
    "reductions": lambda x: x.mean((0, 2)) * x.amax((0, 2)) - x.amin((0, 1, 2)),
    "functions": lambda x: x.sigmoid() * x.tanh() + x.sin().abs().sqrt() / x.cos() - x.expm1(),
    "softmax": lambda a, b: (a @ b).softmax(-1),
    "cross_entropy": lambda x: functional.cross_entropy(
        x, torch.tensor([4, 0, 2]), reduction="none", label_smoothing=0.2
    ),
}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    file = tmp_path_factory.mktemp("ops") / "cases.safetensors"
    subprocess.run([BIN / "write_op_cases", file], check=True)
    tensors = load_file(file)
    assert {name.split(".")[0] for name in tensors} == CASES.keys()
    return tensors


@pytest.mark.parametrize("case", CASES)
def test_results_and_gradients_are_pytorchs(ours, case):
    names = [name for name in (f"{case}.x{number}" for number in range(3)) if name in ours]
    xs = [ours[name].double().requires_grad_() for name in names]
    y = CASES[case](*xs)
    y.backward(ours[f"{case}.dy"].double())
    torch.testing.assert_close(ours[f"{case}.y"], y.float())
    for name, x in zip(names, xs, strict=True):
        torch.testing.assert_close(ours[f"{name}.grad"], x.grad.float())
