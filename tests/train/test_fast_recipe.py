"""The parts of configs/cifar10_fast.yaml, and that its updates do not depend on how they are divided."""

import json
import re

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from torch.nn import functional

import torch_models
from harness import CONFIGS, assert_close, assert_same_run, examples, relative_distance, write_idx
from pictures import scene

FAST = ["--config", CONFIGS / "cifar10_fast.yaml"]
SMALL = {"batch_size": 16, "model__norm_group": 4, "model__factor": 8, "num_epochs": 2}
MEAN, STD = np.array([0.4914, 0.4822, 0.4465]), np.array([0.247, 0.2435, 0.2616])


@pytest.fixture
def scenes(gradus):
    """The folder, and its images as the model gets them, which train and validate."""
    pixels, labels = np.stack([scene(32, 32, seed) for seed in range(40)]), examples(40)[1]
    images = torch.tensor((pixels / 255 - MEAN) / STD).permute(0, 3, 1, 2)
    return write_idx(gradus.folder / "data", (pixels, labels), (pixels, labels)), pixels, images, labels


def test_the_network_starts_with_whitened_patches_and_dirac_filters(gradus, scenes):
    folder, _, images, _ = scenes
    weights = gradus.train(folder, model="airbench", lr=0, epochs=1).last_weights
    filters = weights["whiten.weight"].reshape(24, 12)
    patches = functional.unfold(
        images * torch.tensor(STD).view(3, 1, 1) + torch.tensor(MEAN).view(3, 1, 1), 2
    )
    patches = patches.transpose(1, 2).reshape(-1, 12).numpy()
    moment = patches.T @ patches / len(patches)
    eigenvalues = np.linalg.eigvalsh(moment)[::-1]
    assert_close(filters[:12] @ moment @ filters[:12].T, np.diag(eigenvalues / (eigenvalues + 5e-4)))
    assert np.array_equal(filters[12:], -filters[:12])
    first = weights["layer1.conv.weight"]
    assert np.array_equal(first[:24], torch.nn.init.dirac_(torch.empty(24, 24, 3, 3)))
    assert 0.9 < np.abs(first[24:]).max() * np.sqrt(9 * 24) <= 1


def test_six_views_give_pytorchs_mean_logits_in_the_result_in_eval_and_in_predict(gradus, scenes):
    folder, pixels, images, labels = scenes
    run = gradus.train(folder, *FAST, batch_size=20, model__norm_group=20, num_epochs=1)
    model = torch_models.Airbench().double().eval()
    model.load_state_dict({name: torch.tensor(value) for name, value in run.weights.items()})
    padded = functional.pad(images, [1] * 4, "reflect")
    with torch.no_grad():
        views = [
            (model(x) + model(x.flip(3))) / 2 for x in (images, padded[..., :32, :32], padded[..., 2:, 2:])
        ]
        plain, mean = model(images), views[0] / 2 + (views[1] + views[2]) / 4
    for kind, logits in {"flip_and_shift": mean, "flip": views[0], "none": plain}.items():
        scores = gradus.evaluate(run.folder, f"--data.test_augmentation={kind}")
        assert_close(
            scores["loss"], functional.cross_entropy(logits, torch.tensor(labels).long(), label_smoothing=0.2)
        )
        assert scores["test_augmentation"] == (kind != "none")
    accuracy = 100 * np.mean(mean.argmax(1).numpy() == labels)
    assert re.search(f"result: .*accuracy: {accuracy:.2f} with test-time augmentation", run.stdout)
    assert "test-time augmentation" in gradus("compare", run.folder).stdout
    assert "test-time augmentation" in (run.folder / "report.html").read_text()

    temperature = scores["temperature"] or 1
    Image.fromarray(pixels[0]).save(gradus.folder / "0.png")
    line = json.loads(gradus("predict", run.folder, "0.png", "--json").stdout)
    assert_close(line["probabilities"], (mean[0] / temperature).softmax(0))
    session = onnxruntime.InferenceSession(run.folder / "export/model.onnx")
    exported = session.run(["logits"], {"image": np.float32(pixels.transpose(0, 3, 1, 2) / 255)})[0]
    assert_close(exported, plain / temperature)


@pytest.mark.parametrize("shape", [(2, 2), (5, 28), (45, 45, 3)])
def test_the_network_takes_any_small_size(gradus, data, shape):
    run = gradus.train(
        data(shape=shape),
        model="airbench",
        model__factor=16,
        epochs=1,
        data__test_augmentation="flip_and_shift",
    )
    assert np.isfinite(gradus.evaluate(run.folder)["loss"])


def test_its_updates_do_not_depend_on_accumulation_ranks_or_a_resume(gradus, scenes):
    common = SMALL | {"data__source": scenes[0], "threads": 1}
    whole = gradus.train(*FAST, **common)
    start = gradus.train(
        *FAST, **common, optimizer__groups="null", lr=0, optimizer__renormalize=False
    ).weights
    accumulated = gradus.train(*FAST, **common | {"batch_size": 4}, gradient_accumulation_steps=4)
    for divided in (accumulated, gradus.on(2).train(*FAST, **common)):
        assert relative_distance(divided.weights, whole.weights, start) < 1e-3
    common |= {"checkpoint__keep": 10}
    stopped = gradus.train(*FAST, **common, run_dir="stopped")
    max(stopped.checkpoints.values()).unlink()
    resumed = gradus.train(*FAST, **common, run_dir="stopped")
    assert "train epoch: 1" not in resumed.stdout
    assert_same_run(resumed, whole)


def test_its_updates_do_not_depend_on_the_memory_limit(gradus, data):
    common = {
        "data__source": data(200, shape=(32, 32, 3)),
        "batch_size": 200,
        "model__norm_group": 25,
        "num_epochs": 1,
    }
    free, limited = gradus.train(*FAST, **common), gradus.measure(*FAST, **common, memory_limit="220MiB")
    start = gradus.train(
        *FAST, **common, optimizer__groups="null", lr=0, optimizer__renormalize=False
    ).weights
    assert "in micro-batches" in limited.stdout
    assert limited.peak <= 220
    assert relative_distance(limited.weights, free.weights, start) < 1e-2


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ("[{name: sgd}]", "group 1: has no parameters"),
        ("[{parameters: [fc1]}, {parameters: [fc2], learning_rat: 1}]", "did you mean learning_rate?"),
        ("[{parameters: [fc1], clip_norm: 1}]", "clip_norm: is no key of a group"),
        ("[{parameters: [fc1], momentum: 2}]", 'group 1, momentum: "2" is not allowed'),
        ("[{parameters: [fc1], schedule: {name: plateau}}]", "plateau schedule of its own"),
        (
            "[{parameters: [fc1], schedule: {name: multi_step, milestones: [1, 2], learning_rates: [1]}}]",
            "1 rates for 2",
        ),
        ("[{parameters: [head]}]", '"head" matches no parameter'),
    ],
)
def test_a_wrong_group_is_refused(gradus, data, groups, cause):
    assert cause in gradus.refuses(data(), optimizer__groups=groups)


def test_a_group_that_switches_to_muon_gets_its_nesterov_momentum(gradus, data):
    def train(more):
        groups = f"[{{parameters: [conv2], name: muon{more}}}]"
        return gradus.train(data(), batch_size=8, num_epochs=1, optimizer__groups=groups).weights

    assert_close(train(""), train(", nesterov: true"))
    assert not np.allclose(train("")["conv2.weight"], train(", nesterov: false")["conv2.weight"])
