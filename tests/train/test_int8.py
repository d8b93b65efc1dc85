"""The int8 export measures itself truly, and keeps sensitive layers in floats."""

import re
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from safetensors.numpy import save_file

from harness import Gradus, metadata_of, mnist, write_idx


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    """A ResNet that has learned 1,500 digits, and its 400 for validation."""
    gradus = Gradus(tmp_path_factory.mktemp("int8"))
    pixels, labels = mnist(1900)
    write_idx(gradus.folder / "digits", (pixels[:1500], labels[:1500]), (pixels[1500:], labels[1500:]))
    recipe = {"batch": 16, "epochs": 3, "lr": 0.1, "schedule__name": "warmup_cosine", "threads": 1}
    return gradus.train(gradus.folder / "digits", model="resnet20", **recipe), pixels[1500:], labels[1500:]


def answers(path, pixels):
    images = np.float32(pixels.reshape(*pixels.shape[:3], -1).transpose(0, 3, 1, 2) / 255)
    return onnxruntime.InferenceSession(path).run(["logits"], {"image": images})[0].argmax(1)


def export(gradus, model, *options):
    """The printed agreement and accuracies, and the file's operators once ONNX Runtime has fused them."""
    printed = gradus("export", model, *options, "--precision=int8", "--output=int8.onnx").stdout
    onnx.checker.check_model(gradus.folder / "int8.onnx", full_check=True)
    fusing = onnxruntime.SessionOptions()
    fusing.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    fusing.optimized_model_filepath = str(gradus.folder / "fused.onnx")
    onnxruntime.InferenceSession(gradus.folder / "int8.onnx", fusing)
    figures = re.search(r"agreement: ([\d.]+)%.*\naccuracy: ([\d.]+) in int8 and ([\d.]+) in fp32", printed)
    operators = Counter(node.op_type for node in onnx.load(gradus.folder / "fused.onnx").graph.node)
    return [float(figure) / 100 for figure in figures.groups()], operators


@pytest.mark.parametrize("options", [[], ["--signed"]])
def test_the_printed_figures_are_those_of_onnx_runtime(gradus, digits, options):
    run, pixels, labels = digits
    figures, operators = export(gradus, run.folder, *options)
    full, small = run.folder / "export/model.onnx", gradus.folder / "int8.onnx"
    assert small.stat().st_size < 0.35 * full.stat().st_size
    assert figures[0] >= 0.98
    if options:  # ONNX Runtime's own kernels for signed weights overflow on some CPUs.
        zeros = [tensor for tensor in onnx.load(small).graph.initializer if tensor.name.endswith(".zero")]
        assert {(zero.data_type, any(zero.raw_data)) for zero in zeros} == {(onnx.TensorProto.INT8, False)}
        return
    exact, rounded = answers(full, pixels), answers(small, pixels)
    assert figures == pytest.approx(
        np.mean([exact == rounded, rounded == labels, exact == labels], 1), abs=0.006
    )
    assert operators["QLinearConv"] >= 15


def test_a_layer_that_int8_would_ruin_stays_in_floats(gradus, digits):
    """One channel is made 300 times as large, and the next layer undoes that. In fp32 nothing changes."""
    run, pixels, _ = digits
    weights = {name: tensor.copy() for name, tensor in run.weights.items()}
    weights["layer2.0.bn1.weight"][0] *= 300
    weights["layer2.0.bn1.bias"][0] *= 300
    weights["layer2.0.conv2.weight"][:, 0] /= 300
    save_file(weights, gradus.folder / "outlier.safetensors", metadata_of(run.export))
    export(gradus, "outlier.safetensors", run.folder.parent / "digits")
    stored = {
        tensor.name: tensor.data_type for tensor in onnx.load(gradus.folder / "int8.onnx").graph.initializer
    }
    assert stored["layer2.0.conv2.weight"] == onnx.TensorProto.FLOAT16
    assert stored["layer3.1.conv2.weight"] == onnx.TensorProto.UINT8
    exact = answers(run.folder / "export/model.onnx", pixels)
    assert np.mean(answers(gradus.folder / "int8.onnx", pixels) == exact) >= 0.98


@pytest.mark.parametrize("model", ["vit_tiny_patch16_224", "convnext_atto", "mobilenetv3_small_100"])
def test_other_families_keep_their_answers(gradus, model):
    pixels, labels = mnist(500)
    pixels = np.pad(pixels, [(0, 0), (2, 2), (2, 2)])
    write_idx(gradus.folder / "digits", (pixels[:300], labels[:300]), (pixels[300:], labels[300:]))
    run = gradus.train("digits", model=model, batch=20, epochs=2, lr=5e-4, optimizer__name="adamw")
    (printed, *_), _ = export(gradus, run.folder)
    exact = answers(run.folder / "export/model.onnx", pixels[300:])
    assert np.mean(answers(gradus.folder / "int8.onnx", pixels[300:]) == exact) >= 0.97
    assert printed >= 0.98
