"""From the same weights and batches, the optimizers and schedules make the updates of other libraries."""

import os

import numpy as np
import optax
import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional
from torch.optim import lr_scheduler

import torch_models
from harness import examples, relative_distance, state_of, write_idx

os.environ["KERAS_BACKEND"] = "jax"

UPDATES = 12


@pytest.fixture
def model():
    torch.manual_seed(0)
    return torch_models.MnistCnn(side=4).double()


def assert_same_updates(gradus, model, step, **settings):
    """step(k) makes update k from the gradients that the model holds."""
    images, labels = examples(4 * UPDATES, (4, 4))
    save_file(model.state_dict(), gradus.folder / "start")
    start = state_of(model)
    batches = zip(torch.tensor(images).split(4), torch.tensor(labels).split(4), strict=True)
    for k, (x, y) in enumerate(batches):
        model.zero_grad()
        functional.cross_entropy(model(x[:, None].double() / 255), y.long()).backward()
        with torch.no_grad():
            step(k)
    settings |= {
        "batch_size": 4,
        "num_epochs": 1,
        "data__shuffle": False,
        "data__val_fraction": 0,
        "threads": 1,
    }
    run = gradus.train(
        write_idx(gradus.folder / "data", (images, labels)), model__weights="start", **settings
    )
    assert relative_distance(run.weights, state_of(model), start) < 1e-4


# A large epsilon tells its placements apart, and a short memory makes AMSGrad differ from Adam.
@pytest.mark.parametrize(
    ("ours", "kind", "rate", "theirs"),
    [
        ("name: adagrad, initial_accumulator: 1e-4", "Adagrad", 1e-3, {"initial_accumulator_value": 1e-4}),
        ("name: adadelta", "Adadelta", 0.5, {}),
        ("name: rmsprop, epsilon: 1e-3", "RMSprop", 1e-3, {"eps": 1e-3}),
        ("name: nadam, epsilon: 1e-3", "NAdam", 1e-3, {"eps": 1e-3}),
        ("name: radam, epsilon: 1e-4", "RAdam", 1e-2, {"eps": 1e-4}),
        ("name: radam, epsilon: 1e-4, beta2: 0.9", "RAdam", 1e-3, {"eps": 1e-4, "betas": (0.9, 0.9)}),
        ("name: radam, beta2: 0.5", "RAdam", 1e-2, {"betas": (0.9, 0.5)}),
        (
            "name: adam, amsgrad: true, beta2: 0.5, epsilon: 1e-3",
            "Adam",
            1e-3,
            {"amsgrad": True, "betas": (0.9, 0.5), "eps": 1e-3},
        ),
    ],
)
def test_pytorchs_optimizers(gradus, model, ours, kind, rate, theirs):
    optimizer = getattr(torch.optim, kind)(model.parameters(), rate, weight_decay=0.01, **theirs)
    given = f"{{{ours}, learning_rate: {rate}, weight_decay: 0.01}}"
    assert_same_updates(gradus, model, lambda _: optimizer.step(), optimizer=given)


ADAM = "name: adam, epsilon: 1e-4, epsilon_placement: beside_uncorrected_root"
UNDER = "epsilon: 1e-4, epsilon_placement: under_root"


@pytest.mark.parametrize(
    ("ours", "kind", "rate", "theirs"),
    [
        ("rate_in_momentum: true, clip_value: 0.01", "SGD", 0.1, {"momentum": 0.9, "clipvalue": 0.01}),
        (
            "rate_in_momentum: true, nesterov: true, clip_tensor_norm: 0.1",
            "SGD",
            0.1,
            {"momentum": 0.9, "nesterov": True, "clipnorm": 0.1},
        ),
        (ADAM, "Adam", 1e-3, {"epsilon": 1e-4}),
        (
            f"{ADAM}, amsgrad: true, beta2: 0.5",
            "Adam",
            1e-3,
            {"epsilon": 1e-4, "amsgrad": True, "beta_2": 0.5},
        ),
        (f"name: rmsprop, rho: 0.9, {UNDER}", "RMSprop", 1e-3, {"epsilon": 1e-4}),
        (f"name: adagrad, initial_accumulator: 0.1, {UNDER}", "Adagrad", 0.1, {"epsilon": 1e-4}),
        ("name: adadelta, rho: 0.95, epsilon: 1e-7", "Adadelta", 1.0, {}),
    ],
)
def test_keras_optimizers_under_a_falling_rate(gradus, model, ours, kind, rate, theirs):
    import keras

    def joined(tensors):  # One variable compiles less, but has one norm.
        parts = [tensor.detach().numpy().ravel() for tensor in tensors]
        return [np.float32(part) for part in (parts if "clipnorm" in theirs else [np.concatenate(parts)])]

    schedule = keras.optimizers.schedules.InverseTimeDecay(rate, UPDATES / 4, 1)
    optimizer = getattr(keras.optimizers, kind)(schedule, **theirs)
    variables = [keras.Variable(values) for values in joined(model.parameters())]

    def step(_):
        optimizer.apply(joined(parameter.grad for parameter in model.parameters()), variables)
        values = np.concatenate([variable.numpy() for variable in variables])
        torch.nn.utils.vector_to_parameters(torch.tensor(values).double(), model.parameters())

    given = f"{{{ours}, learning_rate: {rate}}}"
    assert_same_updates(
        gradus, model, step, optimizer=given, schedule="{name: inverse_time, period_epochs: 0.25}"
    )


def test_optaxs_lookahead_around_a_clipped_optimizer(gradus, model):
    optimizer = optax.lookahead(optax.chain(optax.clip(0.02), optax.sgd(0.1, 0.9)), 5, 0.5)
    flat = torch.nn.utils.parameters_to_vector
    weights = optax.LookaheadParams.init_synced(flat(model.parameters()).detach().float().numpy())
    state = optimizer.init(weights)

    def step(_):
        nonlocal weights, state
        gradient = flat(parameter.grad for parameter in model.parameters()).float().numpy()
        updates, state = optimizer.update(gradient, state, weights)
        weights = optax.apply_updates(weights, updates)
        torch.nn.utils.vector_to_parameters(torch.tensor(np.float64(weights.fast)), model.parameters())

    assert_same_updates(
        gradus, model, step, optimizer="{learning_rate: 0.1, clip_value: 0.02, lookahead_period: 5}"
    )


def test_one_cycle_feeds_its_momentum(gradus, model):
    """PyTorch's cycle peaks one update sooner, so the first phase is taken from one that is longer."""

    def cycle(updates, first):
        optimizer = torch.optim.SGD([torch.zeros(1)], momentum=0.9)
        scheduler = lr_scheduler.OneCycleLR(optimizer, 0.1, updates, pct_start=first / updates)
        for _ in range(updates):
            yield {key: optimizer.param_groups[0][key] for key in ("lr", "momentum")}
            optimizer.step()
            scheduler.step()

    groups = [*list(cycle(UPDATES + 1, 4))[:3], *list(cycle(UPDATES, 3))[3:]]
    optimizer = torch.optim.SGD(model.parameters())

    def step(k):
        optimizer.param_groups[0].update(groups[k])
        optimizer.step()

    assert_same_updates(
        gradus, model, step, learning_rate=0.1, schedule="{name: one_cycle, anneal_after: 0.25}"
    )


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("exponential, factor: 0.5, period_epochs: 1.5", optax.exponential_decay(0.01, 6, 0.5)),
        (
            "exponential, factor: 0.5, staircase: true, min_learning_rate: 0.002",
            optax.exponential_decay(0.01, 4, 0.5, staircase=True, end_value=0.002),
        ),
        ("polynomial, power: 2, final_learning_rate: 0.001", optax.polynomial_schedule(0.01, 0.001, 2, 20)),
        ("multi_step, milestones: [1, 2.5]", optax.piecewise_constant_schedule(0.01, {4: 0.1, 10: 0.1})),
    ],
)
def test_optaxs_schedules(gradus, data, ours, theirs):
    run = gradus.train(data(), batch_size=8, log_every_steps=1, schedule=f"{{name: {ours}}}")
    np.testing.assert_allclose(run.logged("step", "learning_rate"), theirs(np.arange(20)), rtol=1e-5)


def test_pytorchs_plateau(gradus, misleading_data):
    schedule = "{name: plateau, patience: 2, factor: 0.5, min_learning_rate: 0.002}"
    run = gradus.train(misleading_data, num_epochs=12, batch_size=8, schedule=schedule)
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.01)
    theirs = lr_scheduler.ReduceLROnPlateau(
        optimizer, factor=0.5, patience=1, threshold_mode="abs", min_lr=0.002
    )
    rates = []
    for loss in run.logged("eval", "loss"):
        rates.append(optimizer.param_groups[0]["lr"])
        theirs.step(loss)
    assert run.logged("train", "learning_rate") == pytest.approx(rates)
    assert len(set(rates)) == 4


@pytest.mark.parametrize(("scale", "theirs"), [("original", {}), ("like_adamw", {"consistent_rms": 0.2})])
def test_muon_is_optaxs_for_hidden_kernels_and_adamw_for_the_rest(gradus, model, scale, theirs):
    def as_matrices(tensors):  # As optax has them: [inputs, outputs].
        return [np.float32(tensor.detach().flatten(1).T) for tensor in tensors]

    hidden = [model.conv1.weight, model.conv2.weight, model.fc1.weight]
    rest = [parameter for parameter in model.parameters() if all(parameter is not one for one in hidden)]
    adamw = torch.optim.AdamW(rest, 2e-3, eps=1e-3, weight_decay=0.1)
    muon = optax.contrib.muon(2e-3, beta=0.9, weight_decay=0.1, nesterov=False, **theirs)
    state = muon.init(as_matrices(hidden))

    def step(_):
        nonlocal state
        adamw.step()
        updates, state = muon.update(as_matrices(one.grad for one in hidden), state, as_matrices(hidden))
        for parameter, update in zip(hidden, updates, strict=True):
            parameter += torch.tensor(np.array(update)).T.reshape(parameter.shape)

    ours = "{name: muon, learning_rate: 2e-3, nesterov: false, epsilon: 1e-3, weight_decay: 0.1}"
    assert_same_updates(gradus, model, step, optimizer=ours, optimizer__muon_scale=scale)


def test_each_group_has_its_own_optimizer_rate_decay_and_schedule(gradus, model):
    biases = [model.conv1.bias, model.conv2.bias]
    kernels = [model.conv1.weight, model.conv2.weight]
    sgd = torch.optim.SGD(
        [
            {"params": kernels, "weight_decay": 0.1},
            {"params": biases},
            {"params": model.fc1.parameters(), "lr": 0.002, "momentum": 0.5, "weight_decay": 0.3},
        ],
        0.01,
        0.9,
    )
    adagrad = torch.optim.Adagrad(model.fc2.parameters(), 1e-3, initial_accumulator_value=1e-4)
    schedules = [
        lr_scheduler.CosineAnnealingLR(sgd, UPDATES),
        lr_scheduler.PolynomialLR(adagrad, UPDATES // 2),
    ]

    def step(_):
        for one in (sgd, adagrad, *schedules):
            one.step()

    groups = """[
        {parameters: [fc1], learning_rate: 0.002, momentum: 0.5, weight_decay: 0.3, decayed: all},
        {parameters: ['fc*'], name: adagrad, learning_rate: 1e-3, initial_accumulator: 1e-4, weight_decay: 0,
         schedule: {name: polynomial, length_epochs: 0.5}}]"""
    ours = f"{{weight_decay: 0.1, decayed: kernels, groups: {groups}}}"
    assert_same_updates(gradus, model, step, optimizer=ours, schedule__name="warmup_cosine")
