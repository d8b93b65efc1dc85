import json
from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
import timm
import torch
from safetensors.numpy import load_file, save_file
from safetensors.torch import load_file as load_torch
from safetensors.torch import save_file as save_torch

import torch_models
from harness import assert_close, examples, identical, metadata_of, mnist, opencv_logits, write_idx

MEAN, STD = [0.5, 0.4, 0.3], [0.2, 0.25, 0.3]
NORMALIZED = f"[{{normalize: {{mean: {MEAN}, std: {STD}}}}}]"


def logits_of(path, pixels):
    """From bytes of [N, H, W] or [N, H, W, C]."""
    images = np.float32(pixels.reshape(*pixels.shape[:3], -1).transpose(0, 3, 1, 2)) / 255
    return onnxruntime.InferenceSession(path).run(["logits"], {"image": images})[0]


def loss_of(path, pixels, labels):
    return torch.nn.functional.cross_entropy(
        torch.tensor(logits_of(path, pixels)), torch.tensor(labels)
    ).item()


def checked(path):
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def properties_of(path):
    return {entry.key: entry.value for entry in checked(path).metadata_props}


def operators_of(path):
    return Counter(node.op_type for node in checked(path).graph.node)


def result_in(checkpoint):
    return {
        name: checkpoint.get(f"state.measured.{name}", checkpoint.get(f"state.ema.{name}", tensor))
        for name, tensor in checkpoint.items()
        if not name.startswith("state.")
    }


@pytest.fixture
def run(gradus, data):
    return gradus.train(
        data(shape=(8, 12, 3)),
        model__name="resnet20",
        model__dropout=0.5,
        data__train_transforms=NORMALIZED,
        ema__decay=0.5,
        learning_rate=0.1,
        num_epochs=3,
        run_dir="run",
    )


def test_a_checkpoint_with_dropout_and_batch_norm_gives_the_logits_of_evaluation(gradus, run):
    assert gradus("export", run.checkpoints[2]).stdout.endswith("run/export/step-00000002.onnx\n")
    path = run.folder / "export/step-00000002.onnx"
    pixels, labels = examples(10, (8, 12, 3), seed=1)
    model = torch_models.build("resnet20").eval()
    model.load_state_dict(result_in(load_torch(run.checkpoints[2])))
    images = ((torch.tensor(pixels) / 255 - torch.tensor(MEAN)) / torch.tensor(STD)).permute(0, 3, 1, 2)
    assert_close(logits_of(path, pixels), model(images).detach())
    assert_close(loss_of(path, pixels, labels), run.logged("eval", "loss")[1])
    assert logits_of(path, pixels).tobytes() == logits_of(path, pixels).tobytes()
    head = {"GlobalAveragePool": 1, "Flatten": 1, "Gemm": 1}
    assert operators_of(path) == {"Sub": 1, "Div": 1, "Conv": 21, "Relu": 19, "Add": 9, **head}


def test_the_file_that_a_run_writes_takes_any_batch(gradus, run):
    path, (pixels, labels) = run.folder / "export/model.onnx", examples(10, (8, 12, 3), seed=1)
    assert_close(loss_of(path, pixels, labels), run.logged("eval", "loss")[-1])
    for batch in (1, 2, 7):
        assert_close(logits_of(path, pixels[-batch:]), logits_of(path, pixels)[-batch:])
    gradus("export", run.export, "--output=again.onnx")
    assert (gradus.folder / "again.onnx").read_bytes() == path.read_bytes()


def test_the_metadata_names_the_classes_and_the_output(gradus, data):
    names = ["b, c", 'say "a"', "猫"]
    run = gradus.train(data(classes=3), data__classes=json.dumps(names, ensure_ascii=False), num_epochs=1)
    properties = properties_of(run.folder / "export/model.onnx")
    assert json.loads(properties["classes"]) == names
    assert (properties["output"], properties["channel_order"]) == ("logits", "grey")
    assert json.loads(properties["preprocessing"]) == [
        {"op": "resize", "size": [8, 8], "filter": "bilinear", "antialias": True}
    ]


def test_a_flattened_image_needs_no_transpose(gradus, data):
    run = gradus.train(data(shape=(8, 12)), num_epochs=1)
    path = run.folder / "export/model.onnx"
    assert_close(loss_of(path, *examples(10, (8, 12), seed=1)), run.logged("eval", "loss")[0])
    onnx.utils.extract_model(path, gradus.folder / "logits.onnx", ["image"], ["logits"])
    operators = Counter(node.op_type for node in onnx.load(gradus.folder / "logits.onnx").graph.node)
    assert operators == {"Conv": 2, "Relu": 3, "AveragePool": 2, "Flatten": 1, "Gemm": 2}


def test_an_average_and_a_moving_average_export(gradus, run):
    gradus("average", "run")
    for use in ("averaged", "ema"):
        gradus("export", "run", "--use", use)
        loss = loss_of(run.folder / f"export/model-{use}.onnx", *examples(10, (8, 12, 3), seed=1))
        assert_close(loss, gradus.evaluate("run", "--use", use)["loss"])


@pytest.mark.parametrize(
    "name",
    ["resnet50", "mobilenetv2_100", "mobilenetv3_small_100", "mobilenetv3_large_100", "efficientnet_b0"],
)
def test_timms_weights_give_timms_logits_in_onnx_runtime_and_opencv(gradus, name):
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=7)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            # Positive biases keep channels alive: a norm of a nearly constant one amplifies rounding.
            module.weight.data.uniform_(0.4, 0.6)
            module.bias.data.uniform_(0.5, 1)
            module.momentum = 1  # So that one batch gives running statistics that suit the data.
    pixels = examples(4, (67, 72, 3))[0]
    images = torch.tensor(pixels).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        model(images)
        expected = model.eval()(images)
    save_torch(model.state_dict(), gradus.folder / "timm.safetensors")
    gradus("export", "timm.safetensors", f"--model.name={name}", "--model.input_size=[67, 72]")
    assert_close(logits_of(gradus.folder / "timm.onnx", pixels), expected)
    assert_close(opencv_logits(gradus.folder / "timm.onnx", images.numpy()), expected)
    assert not {"Transpose", "Reshape", "Div", "ReduceSum"} & operators_of(gradus.folder / "timm.onnx").keys()


def test_fp16_and_int8_are_smaller_and_name_the_same_classes(gradus):
    pixels, labels = mnist(1500)
    source = write_idx(gradus.folder / "digits", (pixels[:1000], labels[:1000]), (pixels[:10], labels[:10]))
    recipe = {"batch_size": 16, "num_epochs": 3, "learning_rate": 0.1, "schedule__name": "warmup_cosine"}
    run = gradus.train(source, model__name="resnet20", **recipe, threads=1, run_dir="run")
    full = run.folder / "export/model.onnx"
    expected = logits_of(full, pixels[1000:]).argmax(1)
    assert np.mean(expected == labels[1000:]) > 0.5
    for precision, size, agreement in [("fp16", 0.55, 0.99), ("int8", 0.35, 0.97)]:
        gradus("export", "run", "--precision", precision)
        path = run.folder / f"export/model-{precision}.onnx"
        assert properties_of(path) == properties_of(full)
        assert path.stat().st_size < size * full.stat().st_size
        assert np.mean(logits_of(path, pixels[1000:]).argmax(1) == expected) >= agreement


def test_safetensors_hold_the_chosen_weights_without_training_state(gradus, run):
    gradus("export", run.checkpoints[3], "--output=plain.safetensors")
    assert identical(load_file(gradus.folder / "plain.safetensors"), run.weights)
    assert metadata_of(gradus.folder / "plain.safetensors") == metadata_of(run.export)

    gradus("export", "run", "--use=ema", "--format=safetensors", "--precision=fp16")
    expected = {
        name: tensor if name.endswith("tracked") else np.float16(tensor)
        for name, tensor in result_in(load_file(run.checkpoints[3])).items()
    }
    assert identical(load_file(run.folder / "export/model-ema-fp16.safetensors"), expected)


def test_wrong_exports_are_refused(gradus, run):
    huge = run.weights | {"fc.bias": np.full(10, 1e5, np.float32)}
    save_file(huge, gradus.folder / "huge.safetensors", metadata_of(run.export))
    save_file(run.weights, gradus.folder / "bare.safetensors")
    for words, cause in {
        "run --format=tflite": "give one of onnx, safetensors",
        "run --precision=int4": "give one of fp32, fp16, int8",
        "run --format=safetensors --precision=int8": "ONNX only",
        "run --output=run": "not a file's name",
        f"run --output={run.checkpoints[1]}": "of a checkpoint",
        "run --data.classes=[a,b]": "has 2 names",
        "run --precision=int8 --data.source=./gone": "gone",
        "huge.safetensors --format=safetensors": "place of the input",
        "huge.safetensors --precision=fp16": '"fc.bias" holds a number beyond',
        "huge.safetensors --precision=fp16 --format=safetensors": '"fc.bias" holds a number beyond',
        "bare.safetensors": "--model.name",
        "bare.safetensors --model.name=resnet32": "has no tensor",
        "bare.safetensors --model.name=resnet20 --precision=int8": "--data.source",
    }.items():
        assert cause in gradus.fails("export", *words.split())
