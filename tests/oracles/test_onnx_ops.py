"""ONNX Runtime computes from an exported graph what the reference back end does."""

import subprocess

import onnx
import onnxruntime
from safetensors.numpy import load_file

from harness import BIN, assert_close


def channels_first(array):
    return array.transpose(0, 3, 1, 2) if array.ndim == 4 else array


def test_each_op_means_the_same(tmp_path):
    subprocess.run([BIN / "write_onnx_cases", tmp_path], check=True)
    actual, expected = {}, {}
    for path in tmp_path.glob("*.onnx"):
        onnx.checker.check_model(path, full_check=True)
        case = load_file(path.with_suffix(".safetensors"))
        actual[path.stem] = onnxruntime.InferenceSession(path).run(
            None, {"image": channels_first(case["x"])}
        )[0]
        expected[path.stem] = channels_first(case["y"])
    assert len(actual) == 15
    assert_close(actual, expected)
    assert [node.op_type for node in onnx.load(tmp_path / "shared_conv.onnx").graph.node].count("Conv") == 1
