"""The standard networks are timm's: the same tensors, the same losses, the same update."""

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

from harness import assert_close, examples, relative_distance, state_of, write_idx

MODELS = ["resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "efficientnet_b0"]
MODELS += ["mobilenetv2_100", "mobilenetv3_small_100", "mobilenetv3_large_100"]


def test_the_listed_sizes_are_timms(gradus):
    sizes = dict(line.split()[:2] for line in gradus("models").stdout.splitlines())
    for name in MODELS:
        with torch.device("meta"):
            assert sizes[name] == f"{sum(p.numel() for p in timm.create_model(name).parameters()):,}"


def prepare(gradus, name):
    """timm's model in double precision, a batch, and the settings with which gradus starts from the same."""
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=10)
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
    model, images, labels, settings = prepare(gradus, name)
    run = gradus.train(**settings)
    with torch.no_grad():
        assert_close(run.logged("train", "loss"), [functional.cross_entropy(model(images), labels).item()])
        model.load_state_dict(load_file(run.export), strict=True)
        assert_close(
            run.logged("eval", "loss"), [functional.cross_entropy(model.eval()(images), labels).item()]
        )


# In fp32, rounding moves some values of a MobileNet across a kink of ReLU6 or hard swish, and with them the
# update by a percent or two, in PyTorch too. So those are checked in double precision.
@pytest.mark.parametrize(
    ("name", "device", "bound"),
    [
        ("resnet18", "cpu", 1e-2),
        ("resnet50", "cpu", 1e-2),
        ("efficientnet_b0", "cpu", 1e-3),
        ("mobilenetv2_100", "reference", 1e-3),
        ("mobilenetv3_small_100", "reference", 1e-3),
    ],
)
def test_one_update(gradus, name, device, bound):
    model, images, labels, settings = prepare(gradus, name)
    start = state_of(model)
    functional.cross_entropy(model(images), labels).backward()
    torch.optim.SGD(model.parameters(), 0.001).step()
    run = gradus.train(**settings, device=device, steps_per_eval=0)
    assert relative_distance(run.weights, state_of(model), start) < bound
