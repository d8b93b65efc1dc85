"""From the same weights and batches, gradus makes PyTorch's updates."""

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch.nn import functional

import torch_models
from harness import assert_close, cifar, examples, mnist, relative_distance, state_of, write_idx


def as_tensors(images, labels):
    return torch.tensor(images).reshape(*images.shape[:3], -1).permute(0, 3, 1, 2) / 255, torch.tensor(
        labels
    ).long()


def train_both(gradus, model, arrays, optimizer, /, clip=None, smoothing=0.0, group=32, **settings):
    """Trains on batches of 32 in order. Gives gradus's run, the first weights, and PyTorch's losses."""
    save_file(model.state_dict(), gradus.folder / "start")
    start, losses = state_of(model), []
    for images, labels in zip(*(tensor.split(32) for tensor in as_tensors(*arrays)), strict=True):
        optimizer.zero_grad()
        logits = torch.cat([model(part.to(next(model.parameters()).dtype)) for part in images.split(group)])
        loss = functional.cross_entropy(logits, labels, label_smoothing=smoothing)
        loss.backward()
        if clip:  # PyTorch adds 1e-6 to the norm; optax and gradus do not.
            norm = torch.nn.utils.get_total_norm([parameter.grad for parameter in model.parameters()])
            torch.nn.utils.clip_grads_with_norm_(model.parameters(), clip, norm - 1e-6)
        optimizer.step()
        losses.append(loss.item())
    settings |= {"optimizer__clip_norm": clip, "loss__label_smoothing": smoothing, "model__norm_group": group}
    settings = {"batch_size": 32, "num_epochs": 1, "log_every_steps": 1, "data__shuffle": False} | settings
    folder = write_idx(gradus.folder / "data", arrays, arrays)
    return gradus.train(folder, model__weights="start", **settings), start, losses


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def noise(count):
    return examples(count, (28, 28))


# On these digits XLA rounds one unit to the other side of its ReLU, and ten updates then differ by 0.4%.
@pytest.mark.parametrize(("source", "device"), [(mnist, "cpu"), (noise, "cpu"), (noise, "xla")])
def test_ten_updates_of_mnist_cnn(gradus, source, device):
    model = torch_models.MnistCnn()
    run, start, losses = train_both(
        gradus, model, source(320), torch.optim.SGD(model.parameters(), 0.01, 0.9), device=device
    )
    assert relative_distance(run.weights, state_of(model), start) < 1e-3
    assert_close(run.logged("step", "loss"), losses)


@pytest.mark.parametrize(
    ("group", "steps", "device"),
    [(32, 1, "cpu"), (8, 1, "cpu"), (32, 2, "cpu"), (32, 1, "xla"), (8, 1, "xla")],
)
@pytest.mark.parametrize(
    "source", [cifar, lambda count: examples(count, (32, 32, 3))], ids=["cifar", "noise"]
)
def test_one_update_of_resnet20(gradus, source, group, steps, device):
    model, arrays = torch_models.CifarResNet(), source(32)
    for name, parameter in model.named_parameters():
        if name.endswith("bn2.weight"):  # At zero, they would hide every block's gradient.
            torch.nn.init.ones_(parameter)
    run, start, losses = train_both(
        gradus,
        model,
        arrays,
        torch.optim.SGD(model.parameters(), 0.01, 0.9),
        group=group,
        batch_size=32 // steps,
        gradient_accumulation_steps=steps,
        device=device,
    )
    theirs = state_of(model)
    assert relative_distance(run.weights, theirs, start) < 1e-2
    assert_close(run.logged("step", "loss"), losses)
    statistics = [name for name in theirs if not name.endswith(("weight", "bias"))]
    assert_close(
        {name: run.weights[name] for name in statistics}, {name: theirs[name] for name in statistics}
    )

    model.load_state_dict(load_file(run.export), strict=True)
    images, labels = as_tensors(*arrays)
    assert_close(run.logged("eval", "loss"), [functional.cross_entropy(model.eval()(images), labels).item()])


@pytest.mark.parametrize(
    ("ours", "kind", "theirs"),
    [
        ("momentum: 0", torch.optim.SGD, {}),
        (
            "nesterov: true, weight_decay: 0.1",
            torch.optim.SGD,
            {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1},
        ),
        ("name: adam, weight_decay: 0.01", torch.optim.Adam, {"weight_decay": 0.01}),
        ("name: adamw, weight_decay: 0.5", torch.optim.AdamW, {"weight_decay": 0.5}),
        (
            "name: adam, beta1: 0, beta2: 0.9, epsilon: 1e-4",
            torch.optim.Adam,
            {"betas": (0.0, 0.9), "eps": 1e-4},
        ),
    ],
)
def test_each_optimizer_with_clipping_and_smoothing(gradus, ours, kind, theirs):
    model = torch_models.MnistCnn(
        side=8
    ).double()  # In fp32, Adam scales up whatever rounding does at a ReLU.
    rate = 0.1 if kind is torch.optim.SGD else 0.001
    optimizer = kind(model.parameters(), rate, **theirs)
    settings = {"optimizer": f"{{{ours}, learning_rate: {rate}}}", "device": "reference"}
    run, start, losses = train_both(
        gradus, model, examples(150), optimizer, clip=0.2, smoothing=0.1, **settings
    )
    assert max(run.logged("step", "gradient_norm")) > 0.2
    assert relative_distance(run.weights, state_of(model), start) < 1e-4
    assert_close(run.logged("step", "loss"), losses)


@pytest.mark.parametrize("size", [8, 28])
def test_resizing_is_antialiased_bilinear(gradus, size):
    model, arrays = torch_models.MnistCnn(side=size), examples(10, (19, 13))
    save_file(model.state_dict(), gradus.folder / "start")
    folder = write_idx(gradus.folder / "data", arrays, arrays)
    run = gradus.train(folder, model__weights="start", model__input_size=size, learning_rate=0, num_epochs=1)
    images, labels = as_tensors(*arrays)
    resized = functional.interpolate(images, size, mode="bilinear", antialias=True)
    assert run.logged("eval", "loss") == pytest.approx(
        [functional.cross_entropy(model(resized), labels).item()], 1e-6
    )
