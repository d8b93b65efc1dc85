"""cuDNN's fused attention needs a GPU. Here its calls are held to JAX's, and what surrounds them is run."""

import json
import re
import subprocess

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.cudnn import fused_attention_stablehlo as cudnn
from jax.extend.backend import get_backend, get_compile_options
from jax.extend.mlir import ir
from jax.interpreters import mlir
from jaxlib.xla_client import DeviceList

from harness import BIN

BY_HEAD = (3, 6, 2, 8)


@pytest.fixture(scope="module")
def module():
    return subprocess.check_output([BIN / "write_attention"], text=True)


def calls_in(text):
    with mlir.make_ir_context():
        parsed, calls = ir.Module.parse(text), []

        def note(op):
            if op.name == "stablehlo.custom_call":
                facts = {
                    key: str(op.attributes[key])
                    for key in ("call_target_name", "operand_layouts", "result_layouts")
                }
                facts |= {"types": [str(value.type) for value in (*op.operands, *op.results)]}
                calls.append(
                    (facts, json.loads(op.attributes["backend_config"].value)["cudnn_fmha_backend_config"])
                )
            return ir.WalkResult.ADVANCE

        parsed.operation.walk(note)
        return calls


def says_the_same(ours, theirs):
    """JAX also writes fields at their defaults, and whole numbers as text."""
    if isinstance(ours, dict):
        return all(says_the_same(value, theirs[key]) for key, value in ours.items())
    if isinstance(ours, list):
        return list(map(str, ours)) == list(map(str, theirs))
    return ours == pytest.approx(theirs)


def test_the_calls_are_those_that_jax_makes(module, monkeypatch):
    monkeypatch.setattr(cudnn, "check_cudnn_version", lambda: 92100)
    monkeypatch.setattr(cudnn, "check_compute_capability", lambda _: True)

    def both_ways(q, k, v, dy):
        y, pull_back = jax.vjp(lambda *x: jax.nn.dot_product_attention(*x, implementation="cudnn"), q, k, v)
        return y, pull_back(dy)

    traced = jax.jit(both_ways).trace(*[jax.ShapeDtypeStruct(BY_HEAD, "bfloat16")] * 4)
    theirs = calls_in(traced.lower(lowering_platforms=("cuda",)).as_text())
    ours = calls_in(module)
    assert len(ours) == 2
    assert [facts for facts, _ in ours] == [facts for facts, _ in theirs]
    for (_, our_config), (_, their_config) in zip(ours, theirs, strict=True):
        assert says_the_same(our_config, their_config)
        assert {key for key in their_config if "dimension_numbers" in key} <= set(our_config)


def scores_of(q, k):
    return jnp.einsum("bthd,bshd->bhts", q, k, preferred_element_type="float32") / 8**0.5


def forward(q, k, v):
    scores = scores_of(q, k)
    y = jnp.einsum("bhts,bshd->bhtd", jax.nn.softmax(scores), v).astype(q.dtype)
    return y, jax.nn.logsumexp(scores, -1), jnp.zeros(0, "uint8")


def backward(q, k, v, statistics, dy, y):
    """Flash attention's backward pass, which reads each of the six operands."""
    weights = jnp.exp(scores_of(q, k) - statistics[..., None])
    own = jnp.einsum("bthd,bthd->bht", dy, y, preferred_element_type="float32")[..., None]
    slopes = weights * (scores_of(dy, v) - own / 8**0.5)
    dq, dk = jnp.einsum("bhts,bshd->bhtd", slopes, k), jnp.einsum("bhts,bthd->bhsd", slopes, q)
    dv = jnp.einsum("bhts,bthd->bhsd", weights, dy)
    return *(x.astype(q.dtype) for x in (dq, dk, dv)), jnp.zeros(0, "uint8")


def test_with_plain_functions_for_the_calls_it_is_attention_and_its_gradient(module):
    module = module.replace("bf16", "f16")  # With AVX2, jaxlib aborts on these transposes in bf16.
    part, statistics = jax.ShapeDtypeStruct(BY_HEAD, "float16"), jax.ShapeDtypeStruct((3, 2, 6), "float32")
    for name, function, operands in [
        ("SoftmaxBackward", backward, [part] * 3 + [statistics, part, part]),
        ("Softmax", forward, [part] * 3),
    ]:
        body = jax.jit(function).lower(*operands).as_text().split("\n", 1)[1].rsplit("}", 1)[0]
        body = re.sub(r"@(\w+)", rf"@{name}_\1", body).replace("public", "private")
        call = rf'"stablehlo.custom_call"(\S.*?\)) +{{call_target_name = "__cudnn\$fmha{name}".*}} :'
        module = re.sub(call, rf'"func.call"\1 {{callee = @{name}_main}} :', module)
        module = module.rsplit("}", 1)[0] + body + "}"
    backend = get_backend("cpu")
    step = backend.compile_and_load(
        module, DeviceList(tuple(backend.devices()[:1])), get_compile_options(1, 1)
    )

    def attention(qkv):
        return jax.nn.dot_product_attention(*(x.reshape(BY_HEAD) for x in jnp.split(qkv, 3, -1))).reshape(
            3, 6, 16
        )

    random = np.random.default_rng(0)
    qkv, dy = (jnp.float32(random.normal(size=(3, 6, width))) for width in (48, 16))
    y, pull_back = jax.vjp(attention, qkv)
    for actual, expected in zip(step.execute([qkv, dy]), [y, *pull_back(dy)], strict=True):
        assert np.linalg.norm(actual - expected) < 2**-9 * np.linalg.norm(expected)
