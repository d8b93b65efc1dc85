"""predict --heatmaps, against the same method in PyTorch."""

import json

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import save_file

from pretrained import stir

TRANSFORMS = "--data.val_transforms=[{resize: [64, 64]}]"


def in_pytorch(model, image):
    features = model.forward_features(image).detach().requires_grad_()
    [gradient] = torch.autograd.grad(model.forward_head(features).max(), features)
    if features.ndim == 4:
        return (features * gradient).sum(1)[0]
    patches = features[0, model.num_prefix_tokens :] @ gradient.sum(1)[0]
    return patches.reshape(model.patch_embed.grid_size)


@pytest.mark.parametrize(
    "name", ["resnet18", "mobilenetv3_large_100", "convnext_atto", "vit_tiny_patch16_224"]
)
def test_evidence_agrees_with_pytorch(gradus, name):
    torch.manual_seed(0)
    model = stir(timm.create_model(name, num_classes=5, **({"img_size": 64} if "vit" in name else {}))).eval()
    save_file(model.state_dict(), gradus.folder / "w.safetensors")
    pixels = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(pixels).save(gradus.folder / "a.png")
    options = [f"--model.name={name}", "--model.input_size=64", TRANSFORMS, "--heatmaps=maps", "--json"]
    line = json.loads(gradus("predict", "w.safetensors", "a.png", *options).stdout)
    expected = (
        in_pytorch(model, torch.tensor(pixels / np.float32(255)).permute(2, 0, 1)[None]).detach().numpy()
    )
    np.testing.assert_allclose(line["evidence"], expected, atol=1e-3 * np.abs(expected).max())
    assert line["unfamiliar"] is None


def test_the_drawing_is_reddest_on_the_object(gradus):
    random, places = np.random.default_rng(0), {}
    for i in range(240):
        pixels, (top, left) = random.integers(90, 130, (32, 48)), random.integers(0, [22, 38])
        pixels[top : top + 10, left : left + 10] = 255 * (np.indices((10, 10))[i % 2] // 2 % 2)
        path = gradus.folder / f"photos/{'val' if i < 20 else 'train'}/{i % 2}/{i // 2}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(pixels)).save(path)
        places[str(path)] = top + 5, left + 5
    run = gradus.train("photos", model__name="resnet20", num_epochs=3, batch_size=20)
    output = gradus("predict", run.folder, gradus.folder / "photos/val", "--heatmaps=maps", "--json").stdout
    lines = [json.loads(line) for line in output.splitlines()]
    assert len(list(gradus.folder.glob("maps/*.heatmap.png"))) == 20  # Both classes have a 0.png.
    for line in lines:
        drawn = np.asarray(Image.open(gradus.folder / line["heatmap"]), int)
        assert drawn.shape == (298, 448, 3)
        redness = 2 * drawn[..., 0] - drawn[..., 1] - drawn[..., 2]
        peak = np.array(np.unravel_index(redness.argmax(), redness.shape)) * 48 / 448
        assert np.abs(peak - places[line["path"]]).max() <= 6
