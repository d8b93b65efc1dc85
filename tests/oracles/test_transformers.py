"""Checkpoints in the format of the transformers library give its logits."""

import json

import numpy as np
import onnxruntime
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from harness import assert_close
from pictures import load, scene, write_photos
from pretrained import HALF, stir

IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225], "resample": 3}
TINY = {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768, "image_size": 48}
# The prefix of the classes, the config, and the processor with its config.
FAMILIES = {
    "vit": ("ViT", TINY, "ViT", {"size": 48, "image_mean": HALF["mean"], "image_std": HALF["std"]}),
    "dinov2": (
        "Dinov2",
        {"hidden_size": 384, "num_attention_heads": 6, "image_size": 126},
        "Bit",
        {
            "size": {"shortest_edge": 64},
            "do_center_crop": True,
            "crop_size": {"height": 56, "width": 56},
            **IMAGENET,
        },
    ),
    "resnet": ("ResNet", {}, "ConvNext", {"size": 56, "crop_pct": 0.875, **IMAGENET}),
}


def save(folder, family, kind="ForImageClassification"):
    prefix, config, processor, preprocessing = FAMILIES[family]
    torch.manual_seed(0)
    model = getattr(transformers, prefix + kind)(
        getattr(transformers, f"{prefix}Config")(**config, num_labels=3)
    )
    (model if family == "resnet" else stir(model)).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    return model.eval(), getattr(transformers, f"{processor}ImageProcessorPil")(**preprocessing)


@pytest.fixture
def photos(gradus):
    return write_photos(gradus.folder / "photos", {"a": 3, "b": 3, "c": 3})


@pytest.mark.parametrize("family", FAMILIES)
def test_the_preprocessing_and_the_logits_are_the_librarys(gradus, photos, family):
    model, processor = save(gradus.folder / "weights", family)
    run = gradus.train(photos, model__weights="weights", learning_rate=0, num_train_steps=1)
    assert run.stderr == ""
    Image.fromarray(scene(80, 160)).save(gradus.folder / "photo.png")
    pixels = processor(Image.open(gradus.folder / "photo.png"), return_tensors="pt")["pixel_values"]
    (ours,) = load(run.config["data"]["val_transforms"], gradus.folder / "photo.png")
    assert_close(ours / 255, pixels[0].permute(1, 2, 0))

    with torch.no_grad():
        logits = model(pixels).logits.numpy()
    mean, deviation = (np.float32(x)[:, None, None] for x in (processor.image_mean, processor.image_std))
    session = onnxruntime.InferenceSession(run.folder / "export/model.onnx")
    largest = np.abs(logits).max()
    assert_close(
        session.run(None, {"image": pixels.numpy() * deviation + mean})[0] / largest, logits / largest
    )
    predicted = json.loads(gradus("predict", run.folder, "photo.png", "--json").stdout)["probabilities"]
    np.testing.assert_allclose(predicted, torch.tensor(logits[0]).softmax(0), atol=1e-4)


@pytest.mark.parametrize("family", ["vit", "dinov2"])
def test_a_backbone_alone_gets_a_classifier(gradus, photos, family):
    save(gradus.folder / "weights", family, "Model")
    run = gradus.train(photos, model__weights="weights", recipe="probe")
    assert len(run.weights["head.weight"]) == 3


def test_what_gradus_would_compute_in_another_way_is_refused(gradus, photos):
    save(folder := gradus.folder / "weights", "vit")
    config = json.loads((folder / "config.json").read_text())
    for change, cause in [
        ({"hidden_act": "relu"}, 'has hidden_act "relu"'),
        ({"num_attention_heads": 6}, "has num_attention_heads 6"),
        ({"model_type": "swin"}, "is for swin"),
    ]:
        (folder / "config.json").write_text(json.dumps(config | change))
        assert cause in gradus.refuses(photos, model__weights=folder)
    (folder / "config.json").write_text(json.dumps(config))
    weights = load_file(folder / "model.safetensors")
    del weights["vit.encoder.layer.2.attention.attention.key.bias"]
    save_file(weights, folder / "model.safetensors")
    assert "blocks.2.attn.key.bias" in gradus.refuses(photos, model__weights=folder)
