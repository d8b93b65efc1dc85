"""Real weights, on real photos, give what timm gives."""

import json

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from huggingface_hub import constants, hf_hub_download
from PIL import Image
from safetensors.torch import load_file

from harness import public_data


def fetch(gradus, name):
    try:
        for file in ("config.json", "model.safetensors"):
            hf_hub_download(name, file)
    except OSError:
        pytest.skip(f"{name} is not in the hub's cache, and the hub does not answer")
    gradus.env["HF_HUB_CACHE"] = constants.HF_HUB_CACHE


def test_the_default_weights_are_prepared_as_their_config_says_and_give_timms_features(gradus):
    name = "timm/vit_small_patch14_dinov2.lvd142m"
    photos = sorted(public_data("flowers").glob("val/*/*.jpg"))[::10]
    fetch(gradus, name)
    for photo in photos:
        (gradus.folder / "photos" / photo.parent.name).mkdir(parents=True, exist_ok=True)
        (gradus.folder / "photos" / photo.parent.name / photo.name).symlink_to(photo)
    run = gradus.train("photos")
    model = timm.create_model(name.removeprefix("timm/"), pretrained=True, img_size=196).eval()
    normalize = run.config["data"]["val_transforms"][-1]["normalize"]
    assert normalize == {key: list(model.pretrained_cfg[key]) for key in ("mean", "std")}
    pixels = np.stack(
        [Image.open(photo).resize((196, 196), Image.BICUBIC) for photo in photos[:2]]
    ) / np.float32(255)
    with torch.no_grad():
        tokens = model.forward_features(
            torch.tensor((pixels - normalize["mean"]) / normalize["std"]).float().permute(0, 3, 1, 2)
        )
    logits = tokens[:, 0].numpy() @ run.weights["head.weight"].T + run.weights["head.bias"]
    session = onnxruntime.InferenceSession(run.folder / "export/model.onnx")
    np.testing.assert_allclose(
        session.run(None, {"image": pixels.transpose(0, 3, 1, 2)})[0], logits, rtol=0, atol=1e-3
    )
    lines = gradus("predict", run.folder, *photos[:2], "--json").stdout.splitlines()
    probabilities = [json.loads(line)["probabilities"] for line in lines]
    np.testing.assert_allclose(probabilities, torch.tensor(logits).softmax(1), rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    "name", ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k", "timm/mobilenetv3_large_100.ra_in1k"]
)
def test_pretrained_weights_give_timms_probabilities_and_logits(gradus, name):
    photos = sorted(public_data("flowers").glob("val/*/*.jpg"))[::5]
    fetch(gradus, name)
    unchanged = {"learning_rate": 0, "model__freeze_statistics": True, "model__num_classes": 1000}
    short = {"batch_size": 1, "num_train_steps": 1, "steps_per_eval": 0}
    run = gradus.train(public_data("flowers"), model__weights=name, **unchanged, **short)

    model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    *steps, normalize = timm.data.create_transform(**timm.data.resolve_model_data_config(model)).transforms
    pixels = [Image.open(photo).convert("RGB") for photo in photos]
    for step in steps:
        pixels = [step(image) for image in pixels]
    pixels = torch.stack(pixels)
    with torch.no_grad():
        logits = model(normalize(pixels))

    lines = gradus("predict", run.folder, *photos, "--json").stdout.splitlines()
    probabilities = [json.loads(line)["probabilities"] for line in lines]
    np.testing.assert_allclose(probabilities, logits.softmax(1), rtol=0, atol=0.02)
    session = onnxruntime.InferenceSession(run.folder / "export/model.onnx")
    np.testing.assert_allclose(
        session.run(None, {"image": pixels[:2].numpy()})[0], logits[:2], rtol=0, atol=1e-3
    )
    model.load_state_dict(load_file(run.export), strict=True)
    with torch.no_grad():
        assert torch.equal(model(normalize(pixels[:1]))[0].argmax(), logits[0].argmax())
