"""The standard networks are timm's: the same tensors, the same losses, the same update."""

import onnxruntime
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

from harness import assert_close, examples, relative_distance, state_of, write_idx
from pretrained import stir

MODELS = ["resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "efficientnet_b0"]
MODELS += ["mobilenetv2_100", "mobilenetv3_small_100", "mobilenetv3_large_100"]
MODELS += ["vit_tiny_patch16_224", "vit_small_patch14_dinov2", "vit_small_patch14_reg4_dinov2"]
MODELS += ["convnext_atto", "convnext_tiny"]
OTHER_SIZES = ["vit_small_patch16_224", "vit_base_patch16_224", "vit_base_patch14_dinov2"]
OTHER_SIZES += ["vit_base_patch14_reg4_dinov2", "convnext_femto", "convnext_pico", "convnext_nano"]


def create(name, size, classes):
    return timm.create_model(name, num_classes=classes, **({"img_size": size} if "vit" in name else {}))


def test_the_listed_sizes_are_timms_and_so_are_the_named_weights(gradus):
    sizes = dict(line.split()[:2] for line in gradus("models").stdout.splitlines() if line)
    for name in MODELS + OTHER_SIZES:
        with torch.device("meta"):
            assert sizes[name] == f"{sum(p.numel() for p in create(name, 224, 1000).parameters()):,}"
    weights = {name.removeprefix("timm/") for name in sizes if name.startswith("timm/")}
    assert {name.split(".")[0] for name in weights} == {*MODELS, *OTHER_SIZES}
    assert weights <= set(timm.list_pretrained())


def prepare(gradus, name, damps_residuals=False):
    """timm's model in double precision, a batch, and the settings with which gradus starts from the same."""
    torch.manual_seed(0)
    model = create(name, (67, 72), 10)
    if name.startswith(("vit", "convnext")):
        stir(model)
    for block in model.modules():
        if damps_residuals and getattr(block, "has_skip", False):
            block.bn3.weight.data.zero_()  # As timm starts a ResNet's blocks, so it gets a small gain below.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):  # Away from 0 and 1, which would hide mistakes.
            module.weight.data.uniform_(
                0.1, 0.2
            ) if module.weight.sum() == 0 else module.weight.data.uniform_(0.5, 2)
            module.bias.data.uniform_(-0.5, 0.5)
            module.momentum = 1  # So that one batch gives running statistics that suit the data.
    arrays = examples(10, (67, 72, 3))
    images, labels = (
        torch.tensor(arrays[0]).permute(0, 3, 1, 2).div(255).double(),
        torch.tensor(arrays[1]).long(),
    )
    with torch.no_grad():
        model(images.float())
    save_file(model.state_dict(), gradus.folder / "start")
    settings = {"model__name": name, "model__weights": "start", "num_epochs": 1, "learning_rate": 0.001}
    settings["data__source"] = write_idx(gradus.folder / "data", arrays, arrays)
    return model.double(), images, labels, settings


@pytest.mark.parametrize("name", MODELS)
def test_the_losses_in_training_and_in_evaluation(gradus, name):
    # Undamped, MobileNetV2 amplifies rounding until PyTorch's own logits in fp32 miss the tolerance.
    model, images, labels, settings = prepare(gradus, name, damps_residuals=name == "mobilenetv2_100")
    run = gradus.train(**settings)
    with torch.no_grad():
        assert_close(run.logged("train", "loss"), [functional.cross_entropy(model(images), labels).item()])
        model.load_state_dict(load_file(run.export), strict=True)
        assert_close(
            run.logged("eval", "loss"), [functional.cross_entropy(model.eval()(images), labels).item()]
        )
        session = onnxruntime.InferenceSession(run.folder / "export/model.onnx")
        logits = model(images).numpy()
        assert_close(
            session.run(None, {"image": images.float().numpy()})[0] / logits.max(), logits / logits.max()
        )


# In fp32, rounding moves some values of a MobileNet across a kink of ReLU6 or hard swish, and with them the
# update by a percent or two, in PyTorch too. So those are checked in double precision.
@pytest.mark.parametrize(
    ("name", "device", "bound"),
    [
        ("resnet18", "cpu", 1e-2),
        ("resnet50", "cpu", 1e-2),
        ("efficientnet_b0", "cpu", 1e-3),
        ("vit_tiny_patch16_224", "cpu", 1e-3),
        ("vit_tiny_patch16_224", "xla", 1e-3),
        ("vit_small_patch14_reg4_dinov2", "cpu", 1e-3),
        ("convnext_atto", "cpu", 1e-3),
        ("convnext_atto", "xla", 1e-3),
        ("convnext_tiny", "cpu", 1e-3),
        ("mobilenetv2_100", "reference", 1e-3),
        ("mobilenetv3_small_100", "reference", 1e-3),
    ],
)
def test_one_update(gradus, name, device, bound):
    model, images, labels, settings = prepare(gradus, name)
    start = state_of(model)
    functional.cross_entropy(model(images), labels).backward()
    if name.startswith(("vit", "convnext")):
        settings["learning_rate"] = 1  # A short step would be lost in the rounding of their weights.
    torch.optim.SGD(model.parameters(), settings["learning_rate"]).step()
    run = gradus.train(**settings, device=device, steps_per_eval=0)
    assert relative_distance(run.weights, state_of(model), start) < bound
    for token in {"cls_token", "pos_embed", "blocks.0.ls1.gamma", "stages.0.blocks.0.gamma"} & start.keys():
        alone = ({"weight": state[token]} for state in (run.weights, state_of(model), start))
        assert relative_distance(*alone) < bound


@pytest.mark.parametrize("name", ["mobilenetv2_100", "mobilenetv3_small_100", "mobilenetv3_large_100"])
def test_one_update_of_a_mobilenet_on_the_cpu(gradus, name):
    """Narrow norms around 1 keep all values clear of the kinks, which are at 0 and at 3 or 6."""
    model, images, labels, settings = prepare(gradus, name)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.weight.data.uniform_(0.05, 0.1)
            module.bias.data.uniform_(1, 2).mul_(torch.randint(2, module.bias.shape) * 2 - 1)
    save_file(model.float().state_dict(), gradus.folder / "start")
    start = state_of(model.double())
    functional.cross_entropy(model(images), labels).backward()
    torch.optim.SGD(model.parameters(), 0.1).step()
    run = gradus.train(**settings | {"learning_rate": 0.1}, steps_per_eval=0)
    assert relative_distance(run.weights, state_of(model), start) < 1e-4


@pytest.mark.parametrize("name", ["vit_tiny_patch16_224", "vit_small_patch14_reg4_dinov2"])
def test_positions_are_resampled_as_timm_resamples_them(gradus, name):
    """The grid loses rows and gains columns. Progressive resizing then shares it among its sizes."""
    *_, settings = prepare(gradus, name)
    other = stir(create(name, 112, 10))
    save_file(other.state_dict(), gradus.folder / "start")
    model = timm.create_model(name, num_classes=10, img_size=(64, 224), dynamic_img_size=True)
    model.load_state_dict(timm.models.vision_transformer.checkpoint_filter_fn(other.state_dict(), model))
    settings |= {"learning_rate": 0, "model__input_size": "[64, 224]", "steps_per_eval": 0}
    assert_close(gradus.train(**settings).weights["pos_embed"], model.pos_embed.detach())
    run = gradus.train(**settings | {"num_epochs": 2, "learning_rate": 0.01}, resizing__scales="[0.5, 1]")
    assert run.weights["pos_embed"].shape == model.pos_embed.shape
