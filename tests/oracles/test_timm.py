"""The standard networks are timm's: the same tensors, the same losses, the same update."""

import pytest
import timm
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

from harness import assert_close, examples, relative_distance, write_idx

MODELS = ["resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "efficientnet_b0"]
MODELS += ["mobilenetv2_100", "mobilenetv3_small_100", "mobilenetv3_large_100"]


def state_of(model):
    return {name: value.numpy().copy() for name, value in model.state_dict().items()}


def test_the_listed_sizes_are_timms(gradus):
    sizes = dict(line.split()[:2] for line in gradus("models").stdout.splitlines())
    for name in MODELS:
        with torch.device("meta"):
            assert sizes[name] == f"{sum(p.numel() for p in timm.create_model(name).parameters()):,}"


@pytest.mark.parametrize("name", MODELS)
def test_one_update_and_the_evaluation_after_it(gradus, name):
    torch.manual_seed(0)
    model = timm.create_model(name, num_classes=10)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):  # Away from 0 and 1, which would hide mistakes.
            module.weight.data.uniform_(
                0.1, 0.2
            ) if module.weight.sum() == 0 else module.weight.data.uniform_(0.5, 2)
            module.bias.data.uniform_(-0.5, 0.5)
    arrays = examples(10, (67, 72, 3))
    images, labels = (
        torch.tensor(arrays[0]).permute(0, 3, 1, 2).double() / 255,
        torch.tensor(arrays[1]).long(),
    )
    with torch.no_grad():
        for _ in range(10):  # So that the running statistics suit the data.
            model(images.float())
    save_file(model.state_dict(), gradus.folder / "start")
    start = state_of(model)
    folder = write_idx(gradus.folder / "data", arrays, arrays)
    run = gradus.train(folder, model__name=name, model__weights="start", num_epochs=1, learning_rate=0.001)

    loss = functional.cross_entropy(model.double()(images), labels)
    loss.backward()
    torch.optim.SGD(model.parameters(), 0.001).step()
    assert_close(run.logged("train", "loss"), [loss.item()])
    print("distance", relative_distance(run.weights, state_of(model), start))
    assert relative_distance(run.weights, state_of(model), start) < 1e-2

    model.load_state_dict(load_file(run.export), strict=True)
    assert_close(run.logged("eval", "loss"), [functional.cross_entropy(model.eval()(images), labels).item()])
