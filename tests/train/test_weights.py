import json
import struct

import numpy as np
import pytest
import safetensors.torch
import torch
from safetensors.numpy import save_file
from safetensors.torch import save_file as save_torch

from harness import identical

UNCHANGED = {"learning_rate": 0, "num_train_steps": 1}


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_float_types_load_as_pytorch_converts_them(gradus, data, dtype):
    stored = {name: torch.tensor(value).to(dtype) for name, value in gradus.train(data()).weights.items()}
    save_torch(stored, gradus.folder / "w.safetensors")
    loaded = gradus.train(data(), model__weights="w.safetensors", **UNCHANGED).weights
    for name, value in stored.items():
        np.testing.assert_array_equal(loaded[name], value.float().numpy())


def test_an_export_brings_its_model_and_preprocessing(gradus, data):
    first = gradus.train(
        data(), model__name="resnet32", data__train_transforms="[{normalize: {mean: 0.5, std: 2}}]"
    )
    second = gradus.train(data(), model__weights=first.export, **UNCHANGED)
    assert second.config["model"]["name"] == "resnet32"
    assert second.config["data"] == first.config["data"]


def test_a_run_starts_from_an_export(gradus, data):
    first = gradus.train(data())
    assert identical(
        gradus.train(data(), seed=5, model__weights=first.export, **UNCHANGED).weights, first.weights
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fc2.bias": None}, 'has no tensor "fc2.bias"'),
        ({"fc3.bias": np.zeros(1, "f4")}, 'has a tensor "fc3.bias"'),
        ({"fc2.weight": np.zeros((3, 256), "f4")}, "is [3, 256], but the model's is [10, 256]"),
        ({"fc2.bias": np.zeros(10, "i8")}, "is I64, but the model's is f32"),
        ({"fc2.bias": np.zeros(10, "u1")}, "is U8"),
        ({"fc2.bias": np.full(10, np.nan, "f4")}, "holds NaN"),
    ],
)
def test_weights_of_another_model_are_refused(gradus, data, change, cause):
    weights = gradus.train(data()).weights | change
    save_file({name: value for name, value in weights.items() if value is not None}, gradus.folder / "w")
    assert cause in gradus.refuses(data(), model__weights="w")


def with_header(header, size=8):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + bytes(size)


def entry(shape=(2,), offsets=(0, 8), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


LIES = {
    "it has only 0 bytes": b"",
    "its header claims 9223372036854775808 bytes": struct.pack("<Q", 2**63) + b"{}",
    "its header claims": b"a page of text, and no header",
    "not a JSON object": with_header(b"{nope"),
    "nested too deeply": with_header(b"[" * 1_000_000),
    'holds "a" twice': with_header(b'{"a": {}, "a": {}}'),
    "does not match its 8 bytes": with_header({"a": entry(shape=[3])}),
    "does not match its 0 bytes": with_header({"a": entry(shape=[2**62, 4], offsets=[0, 0])}, 0),
    "does not match its -8 bytes": with_header({"a": entry(offsets=[8, 0])}),
    "lacks a sound": with_header({"a": entry(shape=[-2])}),
    "unknown dtype": with_header({"a": entry(dtype="F33")}),
    "starts at byte 4, not 8": with_header({"a": entry(), "b": entry(offsets=[4, 12])}, 12),
    "lists 4398046511104 bytes of tensors, but it holds 8": with_header({"a": entry([2**40], [0, 2**42])}),
    "lists 8 bytes of tensors, but it holds 9": with_header({"a": entry()}, 9),
    "metadata is not all text": with_header({"__metadata__": {"a": 1}}, 0),
}


@pytest.mark.parametrize("cause", LIES)
def test_a_header_that_lies_is_refused(gradus, data, cause):
    (gradus.folder / "w").write_bytes(LIES[cause])
    message = gradus.refuses(data(), model__weights="w")
    assert message.startswith("error: w: is not a sound safetensors file")
    assert cause in message


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "model.module._orig_mod.", "backbone."])
@pytest.mark.parametrize("has_head", [True, False])
def test_a_shared_prefix_is_dropped_and_a_missing_classifier_is_new(gradus, data, prefix, has_head):
    weights = gradus.train(data()).weights
    weights = {name: value for name, value in weights.items() if has_head or not name.startswith("fc2.")}
    save_file({prefix + name: value for name, value in weights.items()}, gradus.folder / "w.safetensors")
    loaded = gradus.train(data(), model__weights="w.safetensors", **UNCHANGED).weights
    assert identical({name: loaded[name] for name in weights}, weights)


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_pth_file_is_refused_with_the_code_that_converts_it(gradus, data, is_zip, monkeypatch):
    weights = gradus.train(data()).weights
    state = {name: torch.tensor(value) for name, value in weights.items()}
    torch.save(
        {"state_dict": state} if is_zip else state,
        gradus.folder / "it's.pth",
        _use_new_zipfile_serialization=is_zip,
    )
    monkeypatch.chdir(gradus.folder)
    exec(
        gradus.refuses(data(), model__weights="it's.pth").split("imported: ")[1],
        {"torch": torch, "safetensors": safetensors},
    )
    assert identical(gradus.train(data(), model__weights="it's.safetensors", **UNCHANGED).weights, weights)


@pytest.mark.parametrize("path", ["missing", "."])
def test_a_path_that_is_no_file_is_refused(gradus, data, path):
    assert "cannot be read" in gradus.refuses(data(), model__weights=path)
