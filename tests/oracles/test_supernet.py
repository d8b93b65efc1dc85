"""FBNet's supernet and its cost, written again in PyTorch from the tables."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional

from harness import assert_close
from searches import FBNET, SPLITS, Search, write_search_records

RANGES = [(4, 16, 4), (4, 8, 4)] + [(4, 12, 4)] * 2 + [(4, 16, 4)] * 3 + [(8, 32, 4)] * 4
RANGES += [(12, 48, 4)] * 3 + [(24, 80, 8)] * 3 + [(40, 160, 8)]
NAMES = ["conv2d_01"] + [f"irb_{i:02}" for i in range(1, 18)]
STRIDED = {4, 7, 14}


def supernet(w, images, temperature, shares):
    """The logits, and the expected number of parameters."""

    def unit(x, conv, norm, stride=1, groups=1):
        if w[conv + ".weight"].shape[-1] == 3:
            x = functional.pad(x, [1, 1, 1, 1] if stride == 1 else [0, 1, 0, 1])
        x = functional.conv2d(x, w[conv + ".weight"], stride=stride, groups=groups)
        figures = (w[f"{norm}.{name}"] for name in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(x, *figures, eps=1e-3)

    x, cost, owner, mean, mean_square = images, 0, None, 3, 9
    for i, (name, (least, most, step)) in enumerate(zip(NAMES, RANGES, strict=True)):
        stride = 2 if i in STRIDED else 1
        has_residual = stride == 1 and x.shape[1] == most
        is_shared = shares and has_residual
        owner = owner if is_shared else name
        g = torch.softmax(w[f"architecture.{owner}"] / temperature, 0)
        widths = torch.arange(least, most + 1, step).double()
        mask = (g @ (torch.arange(most) < widths[:, None]).double())[:, None, None]
        if i == 0:
            x = functional.relu6(mask * unit(x, f"{name}.conv", f"{name}.bn"))
            cost += (27 + 2) * g @ widths
        else:
            t = 1 if i == 1 else 6
            y = functional.relu6(unit(x, f"{name}.conv_pw", f"{name}.bn1"))
            y = functional.relu6(unit(y, f"{name}.conv_dw", f"{name}.bn2", stride, y.shape[1]))
            y = mask * unit(y, f"{name}.conv_pwl", f"{name}.bn3")
            x = y + x if has_residual else y
            projection = mean_square if is_shared else mean * (g @ widths)
            cost += t * (mean_square + (2 + 9 + 2) * mean + projection) + 2 * g @ widths
        mean, mean_square = g @ widths, g @ widths**2
    features = functional.relu6(unit(x, "conv_head", "bn_head")).mean((2, 3))
    return functional.linear(features, w["fc.weight"], w["fc.bias"]), cost + 1984 * (mean + 2 + 3) + 3


@pytest.mark.parametrize("shares", [True, False])
def test_the_alphas_gradient_is_pytorchs(gradus, shares):
    epochs, weight, decay = 30, 0.7, 0.003
    settings = {
        "model__name": FBNET,
        "data__train_transforms": "[]",
        "num_epochs": epochs,
        "steps_per_eval": 0,
    }
    settings |= {"learning_rate": 0.002, "loss__l2_penalty": 0, "checkpoint": "{every_steps: 1, keep: 2}"}
    search = {"noise": False, "share_masks": shares, "cost": "parameters", "cost_weight": weight}
    search |= {"warmup_epochs": epochs - 3, "temperature": 2, "temperature_decay": 0.98, "l2_penalty": decay}
    search["optimizer"] = {"name": "sgd", "momentum": 0.5, "learning_rate": 1}
    run = Search(gradus, write_search_records(gradus.folder / "data"), search=search, **settings)
    before, after = (load_file(path) for path in run.checkpoints.values())
    w = {name: x.double() for name, x in before.items()}
    alphas = {name: x.requires_grad_() for name, x in w.items() if name.startswith("architecture.")}
    assert len(alphas) == (8 if shares else 18)

    files, labels = zip(*SPLITS["train_arch"], strict=True)
    images = torch.tensor(np.stack([Image.open(io.BytesIO(file)) for file in files])).permute(0, 3, 1, 2)
    logits, cost = supernet(w, images.double() / 255, 2 * 0.98 ** (epochs - 1), shares)
    entropy = functional.cross_entropy(logits, torch.tensor(labels))
    loss = entropy + weight * cost / 1e6 + decay * sum(x.square().sum() for x in alphas.values())
    assert_close(run.metrics[-1]["loss"], loss.item())
    assert_close(run.events()["arch"]["latency_reg_loss_arch"][-1][1], cost.item() / 1e6)
    assert_close(run.events()["train"]["cross_entropy_loss_arch"][-1][1], entropy.item())

    of_entropy = torch.autograd.grad(entropy, list(alphas.values()), retain_graph=True)
    of_loss = torch.autograd.grad(loss, list(alphas.values()))
    for name, expected, smallest_term in zip(alphas, of_loss, of_entropy, strict=True):
        (velocity,) = (key for key in after if key.startswith("state.optimizer") and key.endswith(name))
        assert (after[velocity] - 0.5 * before[velocity] - expected).norm() < 1e-3 * smallest_term.norm()
    moved = {name for name in after if not torch.equal(after[name], before[name])}
    assert {name for name in moved if not name.startswith("state.")} == alphas.keys()
