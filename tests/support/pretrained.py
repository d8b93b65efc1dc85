"""Random weights in the formats of the hub."""

import json

import timm
import torch
from safetensors.torch import save_file

HALF = {"mean": [0.5] * 3, "std": [0.5] * 3}


def stir(model):
    """Moves the vectors and the tokens away from 0 and 1, which would hide mistakes."""
    for name, parameter in model.named_parameters():
        if parameter.ndim == 1 and not name.endswith("bias"):
            parameter.data.uniform_(0.5, 1.5)
        elif parameter.ndim in (1, 3):
            parameter.data.uniform_(-0.3, 0.3)
    return model


def save_backbone(folder, name="vit_tiny_patch16_224", side=32):
    """A transformer without a classifier, as timm saves one. Returns the model."""
    torch.manual_seed(0)
    model = stir(timm.create_model(name, num_classes=0, img_size=side)).eval()
    folder.mkdir(parents=True, exist_ok=True)
    save_file(model.state_dict(), folder / "model.safetensors")
    config = {
        "architecture": name,
        "num_classes": 0,
        "pretrained_cfg": {"input_size": [3, side, side], **HALF},
    }
    (folder / "config.json").write_text(json.dumps(config))
    return model
