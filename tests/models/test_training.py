"""Each family and each algebra trains as on the reference back end, learns, and exports."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import yaml
from PIL import Image
from safetensors.numpy import save_file

from harness import as_arguments, assert_close, identical, opencv_logits, relative_distance, write_idx

# The side of the images, and the model's settings.
CASES = {
    "plain": (57, "name: upstride/AlexNetQ, factor: 16"),
    "residual": (8, "name: upstride/ResNet20CIFAR, factor: 4, drop_path: 0.1"),
    "wide": (9, "name: upstride/WideResNet28_10, factor: 32"),
    "inverted": (12, "name: upstride/MobileNetV3SmallCIFAR, factor: 4"),
    "efficient": (40, "name: upstride/EfficientNetB0, factor: 8"),
    "fbnet": (16, "name: upstride/FBNet_MobileNetV2CIFARUP"),
    "vit": (33, "name: vit_small_patch14_reg4_dinov2, factor: 16, pooling: token_and_mean, drop_path: 0.1"),
    "convnext": (32, "name: convnext_tiny, factor: 8, drop_path: 0.1"),
    "airbench": (11, "name: airbench, factor: 8"),
    "nasnet": (9, "name: upstride/NASNetCIFAR, factor: 8"),
    "pdarts": (7, "name: upstride/PdartsCIFAR, auxiliary_weight: 0"),
    "complex": (8, "name: upstride/ShallowComplexNet, factor: 8, algebra: complex, to_algebra: learned"),
    "quaternion": (
        8,
        "name: upstride/ShallowComplexNet, factor: 16, algebra: quaternion, to_algebra: grayscale, "
        "from_algebra: norm_2",
    ),
    "geometric": (8, "name: mnist_cnn, factor: 8, algebra: geometric, from_algebra: max_pool"),
    "mixed": (
        12,
        "name: upstride/MobileNetV3SmallCIFAR, factor: 4, algebra: complex, algebra_blocks: 3, "
        "from_algebra: concat",
    ),
}


def pictures(gradus, side):
    """Eight pictures of noise in four classes, to train and to validate on."""
    images = np.random.default_rng(0).integers(0, 256, (8, side, side, 3), np.uint8)
    arrays = images, np.arange(8, dtype=np.uint8) % 4
    return write_idx(gradus.folder / "data", arrays, arrays), images


def train(gradus, model, side=8, **settings):
    common = {"batch_size": 8, "num_epochs": 1, "threads": 1, "data__train_transforms": "[]"}
    return gradus.train(pictures(gradus, side)[0], model=f"{{{model}}}", **common | settings)


@pytest.mark.parametrize("case", CASES)
def test_a_step_agrees_with_the_reference(gradus, case):
    side, model = CASES[case]
    settings = {"steps_per_eval": 0, "loss__l2_penalty": 1e-4}
    start = train(gradus, model, side, **settings, learning_rate=1e-30).weights
    if case == "pdarts":
        # From its own start, one rounding of each weight changes the step of these 20 cells by 6%, on any
        # back end. Biases of 1 keep most units away from the ReLU's corner, and then that is 0.004%.
        start = {name: x + 1 if name.endswith("bias") else x for name, x in start.items()}
        save_file(start, gradus.folder / "start.safetensors")
        settings["model__weights"] = "start.safetensors"
    cpu, reference = (
        train(gradus, model, side, **settings, device=device) for device in ("cpu", "reference")
    )
    assert_close(cpu.logged("train", "loss"), reference.logged("train", "loss"))
    assert relative_distance(cpu.weights, reference.weights, start) < 1e-2


@pytest.mark.parametrize("case", CASES)
def test_it_fits_a_few_images_and_onnx_runtime_and_opencv_give_its_logits(gradus, case):
    side, model = CASES[case]
    settings = {"optimizer__name": "adam", "learning_rate": 0.003, "model__dropout": 0, "model__drop_path": 0}
    epochs = 14 if case == "pdarts" else 40
    run = train(
        gradus, model, side, **settings, num_epochs=epochs, steps_per_eval=0, checkpoint__every_epochs=epochs
    )
    assert run.logged("train", "accuracy")[-1] == 1
    assert run.logged("train", "loss")[-1] < run.logged("train", "loss")[0] / 2
    if case == "pdarts":
        # Statistics that fit 8 images of 2 x 2 features have variances near 0, which amplify rounding.
        gradus("export", run.folder, "--use=last", f"--output={run.export}")
        gradus("export", run.export)
    assert_runtimes_agree(gradus, run, side)


def test_mobilenetv2_has_the_stated_running_statistics(gradus):
    weights = train(gradus, "name: upstride/MobileNetV2", steps_per_eval=0).weights
    assert sum(x.size for name, x in weights.items() if ".running_" in name) == 34_112


def test_squeezenet_exports_its_convolutional_classifier(gradus):
    run = train(gradus, "name: upstride/SqueezeNet", 33, learning_rate=1)
    assert np.abs(run.weights["classifier.bias"]).max() > 0.01
    assert_runtimes_agree(gradus, run, 33)


def assert_runtimes_agree(gradus, run, side):
    images = pictures(gradus, side)[1]
    session = onnxruntime.InferenceSession(run.folder / "export/model.onnx")
    pixels = np.ascontiguousarray(images.transpose(0, 3, 1, 2), np.float32) / 255
    (logits,) = session.run(None, {"image": pixels})
    assert_close(log_softmax(logits), np.log(predictions(gradus, run, images)))
    largest = np.abs(logits).max()  # Rounding is relative to it.
    assert_close(opencv_logits(run.folder / "export/model.onnx", pixels) / largest, logits / largest)
    # OpenCV 4, which cannot be installed beside 5, misreads an average with padding.
    pools = [
        node
        for node in onnx.load(run.folder / "export/model.onnx").graph.node
        if node.op_type == "AveragePool"
    ]
    assert not any(any(onnx.helper.get_node_attr_value(pool, "pads")) for pool in pools)


def log_softmax(logits):
    shifted = np.float64(logits) - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def predictions(gradus, run, images):
    paths = [gradus.folder / f"{i}.png" for i in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        Image.fromarray(image).save(path)
    lines = gradus("predict", run.export, *paths, "--json").stdout.splitlines()
    return np.array([json.loads(line)["probabilities"] for line in lines])


def squares(weights, wanted):
    return sum(np.sum(np.float64(w) ** 2) for name, w in weights.items() if w.ndim in (2, 4) and wanted(name))


@pytest.mark.parametrize(
    "cut", [{}, {"batch_size": 4, "gradient_accumulation_steps": 2, "loss__class_weights": "[1, 2, 3, 4]"}]
)
def test_the_l2_penalty_is_in_the_losses_and_in_the_kernels_gradients(gradus, cut):
    model = "name: upstride/ResNet20CIFAR, factor: 4"
    start = train(gradus, model, **cut, learning_rate=1e-30)
    plain = train(gradus, model, **cut, learning_rate=0.1)
    penalised = train(gradus, model, **cut, learning_rate=0.1, loss__l2_penalty=0.01)
    penalty = 0.01 * squares(start.weights, bool)
    assert_close(penalised.logged("train", "loss"), np.add(plain.logged("train", "loss"), penalty))
    decay = {name: 0.1 * 2 * 0.01 * w * (w.ndim > 1) for name, w in start.weights.items()}
    assert_close(penalised.last_weights, {name: w - decay[name] for name, w in plain.last_weights.items()})
    unpenalised = gradus.evaluate(penalised.folder, "--loss.l2_penalty=0")["loss"]
    assert_close(penalised.logged("eval", "loss"), [unpenalised + 0.01 * squares(penalised.weights, bool)])


@pytest.mark.parametrize(
    ("model", "own_rate", "is_own"),
    [
        ("name: upstride/TinyDarknet, factor: 16", 0, bool),
        (
            "name: upstride/ResNet20CIFAR, factor: 4, algebra: complex, to_algebra: learned",
            0.01,
            lambda name: "to_algebra" not in name,
        ),
        ("name: upstride/NASNetCIFAR, factor: 8", 5e-4, lambda name: ".ops." not in name),
        ("name: upstride/PdartsCIFAR, auxiliary_weight: 0", 3e-4, lambda name: name.startswith("cells.")),
    ],
)
def test_a_model_may_keep_its_own_penalties(gradus, model, own_rate, is_own):
    settings = {"learning_rate": 1e-30, "steps_per_eval": 0}
    plain = train(gradus, model, **settings)
    own = train(gradus, model, **settings, loss__l2_penalty=0.01, loss__l2_kernels="model")
    penalty = 0.01 * squares(own.weights, lambda name: name == "fc.weight")
    penalty += own_rate * squares(own.weights, lambda name: name != "fc.weight" and is_own(name))
    assert_close(own.logged("train", "loss"), np.add(plain.logged("train", "loss"), penalty))


def test_the_auxiliary_head_is_in_the_gradient_alone(gradus):
    def run(weight):
        return train(
            gradus,
            f"name: upstride/PdartsCIFAR, auxiliary_weight: {weight}",
            29,
            batch_size=4,
            num_train_steps=1,
            steps_per_eval=0,
        )

    without, usual, doubled = run(0), run(0.4), run(0.8)
    assert_close(usual.logged("train", "loss"), without.logged("train", "loss"))
    assert not any(name.startswith("auxiliary") for name in without.weights)
    assert b"auxiliary" not in (usual.folder / "export/model.onnx").read_bytes()
    assert_close(usual.weights["fc.weight"], without.weights["fc.weight"])
    once, twice = (
        r.weights["cells.13.newer.conv.weight"] - without.weights["cells.13.newer.conv.weight"]
        for r in (usual, doubled)
    )
    assert np.linalg.norm(twice - 2 * once) < 1e-2 * np.linalg.norm(twice)


def test_the_drop_path_of_pdarts_ramps_with_the_epochs(gradus):
    def losses(rate, epochs):
        model = f"name: upstride/PdartsCIFAR, auxiliary_weight: 0, drop_path: {rate}"
        return train(gradus, model, 4, num_epochs=epochs, steps_per_eval=0, learning_rate=1e-30).logged(
            "train", "loss"
        )

    never, half_way, quarter_way = losses(0, 2), losses(0.3, 2), losses(0.6, 4)
    assert_close(half_way[0], never[0])
    assert abs(half_way[1] - never[1]) > 1e-3
    assert_close(half_way[1], quarter_way[1])


def test_drop_path_does_not_depend_on_how_an_update_is_cut(gradus):
    model = "name: resnet20, factor: 4, drop_path: 0.5, norm_group: 4"
    whole = train(gradus, model)
    assert_close(train(gradus, model, batch_size=4, gradient_accumulation_steps=2).weights, whole.weights)
    assert not identical(train(gradus, model, model__drop_path=0).weights, whole.weights)


def test_a_models_own_rates_are_saved_and_leave_the_folders_name_alone(gradus):
    command = [
        "train",
        pictures(gradus, 8)[0],
        *as_arguments({"model": "{name: upstride/EfficientNetB0, factor: 16}", "num_epochs": 1}),
    ]
    gradus(*command)
    gradus(*command, "--model.dropout=0.2", "--model.drop_path=0.2")
    (folder,) = (gradus.folder / "runs").iterdir()
    assert folder.name.startswith("upstride_EfficientNetB0-")
    saved = yaml.safe_load((folder / "config.yaml").read_text())["model"]
    assert (saved["dropout"], saved["drop_path"]) == (0.2, 0.2)
