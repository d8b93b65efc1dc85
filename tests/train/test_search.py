"""`gradus search`: what it finds, what it writes, and that no cut or kill changes it."""

import json
import math
import re
import shutil
import signal

import numpy as np
import pytest
import yaml
from safetensors.numpy import load_file

from harness import CONFIGS, as_arguments, assert_close, checkpoints, identical, read_until, write_idx
from searches import FBNET, SPLITS, Search, write_search_records

SMALL = {"model__name": "mnist_cnn", "model__factor": 4, "batch_size": 8, "threads": 1}
SHORT = SMALL | {"num_epochs": 3, "search__warmup_epochs": 1}


def brightest_cell(gradus, classes):
    """A grid of 4 x 4 greys. The label is the brightest of so many of its cells. One channel can pass the
    greys on, but the dense layer needs about a unit for each cell that it compares."""

    def draw(count, seed):
        greys = np.random.default_rng(seed).integers(0, 256, (count, 16), np.uint8)
        images = np.kron(greys.reshape(-1, 4, 4), np.ones((4, 4), np.uint8))
        return images, np.uint8(greys[:, :classes].argmax(1))

    return write_idx(gradus.folder / f"cells{classes}", draw(4000, 0), draw(16, 1))


def flops(gradus, search, size=8):
    words = gradus(
        "models", f"--model.architecture={search.file}", "--model.factor=4", f"--model.input_size={size}"
    )
    return int(re.search(r"FLOPs: ([\d,]+)", words.stdout)[1].replace(",", ""))


@pytest.mark.parametrize("seed", range(5))
def test_it_keeps_the_layer_wide_that_the_task_needs(gradus, seed):
    settings = SMALL | {
        "model__factor": 8,
        "batch_size": 32,
        "num_epochs": 20,
        "seed": seed,
        "steps_per_eval": 0,
    }
    settings |= {"optimizer": "{name: adam, learning_rate: 0.01}", "checkpoint__every_epochs": 0}
    settings["data__train_transforms"] = "[{normalize: {mean: 0.5, std: 0.3}}]"
    settings["search"] = "{cost_weight: 30, warmup_epochs: 2, temperature_decay: 0.85}"
    many, two = (
        Search(gradus, brightest_cell(gradus, classes), **settings, model__num_classes=classes).widths
        for classes in (16, 2)
    )
    assert many["fc1"] >= 20  # Of 32.
    assert many["conv1"] <= 2  # Of 4.
    assert two["fc1"] < many["fc1"]


def test_lines_events_alphas_and_schedules(gradus, data):
    run = Search(gradus, data(50), **SHORT, learning_rate=0.02)
    assert "40 training and 10 validation" in run.stdout
    assert "3 masks, trained on 10 images" in run.stdout
    lines = [line for line in run.stdout.splitlines() if " updated, " in line]
    assert [line.split(", total")[0] for line in lines] == [
        "Weights updated, Epoch 1", "Weights updated, Epoch 2", "Architecture updated, Epoch 2",
        "Weights updated, Epoch 3", "Architecture updated, Epoch 3",
    ]  # fmt: skip

    def rate(peak, floor, epoch):
        return peak * (floor + (1 - floor) * (1 + math.cos(math.pi * epoch / 3)) / 2)

    weights, architecture = (
        [rate(*figures, epoch) for epoch in range(3)] for figures in ((0.02, 0.01), (0.1, 1e-6))
    )
    rates = [float(line.split("lr: ")[1]) for line in lines]
    assert_close(rates, [*weights[:2], architecture[1], weights[2], architecture[2]])

    events = run.events()
    steps = {
        name: {tag: [step for step, _ in points] for tag, points in own.items()}
        for name, own in events.items()
    }
    both = ["cross_entropy_loss", "accuracy"]
    assert steps == {
        "train": {tag: [1, 2, 3] for tag in ("total_loss", *both, "temperature")}
        | {f"{tag}_arch": [2, 3] for tag in ("total_loss", *both)},
        "validation": {tag: [1, 2, 3] for tag in both} | {f"{tag}_arch": [2, 3] for tag in both},
        "arch": {"latency_reg_loss_arch": [2, 3]},
    }
    logged = [line["loss"] for line in run.metrics if (line["kind"], line["pass"]) == ("train", "weights")]
    assert_close([value for _, value in events["train"]["total_loss"]], logged)

    assert list(run.alphas) == ["1", "2", "3"]
    assert run.alphas["1"] == {f"{name}_savable": [1] * 8 for name in run.widths}
    steps = {"conv1": 1, "conv2": 2, "fc1": 8}
    assert run.widths == {
        name: step * (1 + np.argmax(run.alphas["3"][f"{name}_savable"])) for name, step in steps.items()
    }
    assert (run.folder / "report.html").read_text().count('class="widths"') == 3
    assert not (run.folder / "export").exists()


def test_the_temperature_anneals(gradus, data):
    settings = SMALL | {
        "model__factor": 16,
        "batch_size": 64,
        "steps_per_eval": 0,
        "checkpoint__every_epochs": 0,
    }
    run = Search(gradus, data(50), **settings, num_epochs=91)
    used = [value for _, value in run.events()["train"]["temperature"]]
    assert_close([used[e + 1] for e in (-1, 0, 1, 10, 50, 89)], [5, 5, 4.78, 3.188225, 0.527066, 0.091143])
    cold = Search(
        gradus, data(50), **settings, num_epochs=14, search__temperature_decay=0.5, schedule__name="constant"
    )
    warm = Search(
        gradus, data(50), **settings, num_epochs=14, search__temperature_decay=1, schedule__name="constant"
    )
    assert cold.metrics[:2] == warm.metrics[:2]
    assert cold.metrics[2] != warm.metrics[2]


def test_training_draws_noise_and_validation_does_not(gradus, data):
    still = SHORT | {"learning_rate": 1e-30, "num_epochs": 1, "schedule__name": "constant"}
    noisy, plain = (Search(gradus, data(50), **still, search__noise=noise).metrics for noise in (True, False))
    assert noisy[0]["loss"] != plain[0]["loss"]
    assert noisy[1] == plain[1]


@pytest.mark.parametrize(
    "other",
    [{"batch_size": 4, "gradient_accumulation_steps": 2}, {"threads": 3}, {"device": "reference"}],
    ids=str,
)
def test_the_cut_does_not_matter(gradus, data, other):
    settings = SHORT | {"search": "{target: 15KFLOP, optimizer: {name: sgd, learning_rate: 1}}"}
    assert_close(
        Search(gradus, data(50), **settings | other).state, Search(gradus, data(50), **settings).state
    )


def test_a_memory_limit_cuts_both_passes(gradus, data):
    settings = SHORT | {
        "batch_size": 400,
        "search__fraction": 0.5,
        "search__optimizer__name": "sgd",
        "num_epochs": 2,
    }
    folder = data(800, shape=(64, 64))
    whole = Search(gradus, folder, **settings)
    planned = int(re.search(r"memory: +(\d+) MiB", whole.stdout)[1])
    cut = Search(gradus, folder, **settings, memory_limit=f"{planned * 2 // 3}MiB")
    assert "in micro-batches of" in cut.stdout
    assert_close(cut.state, whole.state)


def assert_same_search(actual, expected):
    assert identical(actual.state, expected.state)
    assert (actual.widths, actual.alphas, actual.metrics) == (
        expected.widths,
        expected.alphas,
        expected.metrics,
    )
    assert actual.events() == expected.events()


def test_it_resumes_from_any_step_of_either_pass(gradus, data):
    settings = {
        "model__name": FBNET,
        "batch_size": 4,
        "gradient_accumulation_steps": 2,
        "threads": 1,
        "num_epochs": 3,
    }
    settings |= {"search": "{warmup_epochs: 1, target: 2MFLOP}", "checkpoint": "{every_steps: 1, keep: 0}"}
    folder = data(20 * 2, shape=(8, 8, 3), classes=2)
    unbroken = Search(gradus, folder, **settings)  # Passes of 8 and 2 steps.
    shutil.copytree(unbroken.folder, gradus.folder / "cut")
    for step in (27, 26, 18, 17, 3):
        for later, path in checkpoints(gradus.folder / "cut").items():
            if later > step:
                path.unlink()
        run = Search(gradus, folder, **settings, run_dir="cut")
        assert f"resumed:    at step {step}, from" in run.stdout
        assert_same_search(run, unbroken)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("line", ["Weights updated, Epoch 2", "Architecture updated, Epoch 2"])
def test_it_resumes_after_a_signal(gradus, data, line, stop):
    settings = SHORT | {
        "data__source": data(1000),
        "num_epochs": 5,
        "checkpoint__every_steps": 7,
        "search__fraction": 0.5,
    }
    with gradus.started(**settings, search__enabled=True, run_dir="cut") as process:
        read_until(process, line)
        process.send_signal(stop)
        process.communicate()
    assert not (gradus.folder / "cut/architecture.yaml").exists()
    assert_same_search(Search(gradus, **settings, run_dir="cut"), Search(gradus, **settings))


def test_a_higher_weight_gives_a_lower_cost_and_a_target_is_met(gradus, data):
    settings = SMALL | {"data__source": data(200), "num_epochs": 8, "search__warmup_epochs": 2}
    free, dear = (
        flops(gradus, Search(gradus, **settings, search__cost_weight=weight)) for weight in (0, 1000)
    )
    assert dear < free / 4
    for target in (12_000, 40_000):
        assert (
            0.9 * target
            <= flops(gradus, Search(gradus, **settings, search__target=f"{target}FLOP"))
            <= target
        )


def test_latencies_are_saved_and_serve_another_search(gradus, data):
    settings = SHORT | {"data__source": data(50), "search__cost": "latency"}
    first = Search(gradus, **settings)
    saved = (first.folder / "latency.json").read_text()
    assert re.search(r"cost: \S+ ms by the table, and \S+ ms when timed here", first.stdout)
    assert_same_search(Search(gradus, **settings, search__latency_table=first.folder / "latency.json"), first)
    first.checkpoints[max(first.checkpoints)].unlink()
    assert_same_search(Search(gradus, **settings, run_dir=first.folder), first)
    assert (first.folder / "latency.json").read_text() == saved

    table = json.loads(saved)
    assert [len(part) for part in table["parts_ms"].values()] == [8, 64, 64, 8]
    table["rest_ms"] = 0
    for name, part in table["parts_ms"].items():
        part.update({key: int(key.split()[-1]) if name == "conv2" else 0 for key in part})
    (gradus.folder / "other.json").write_text(json.dumps(table))
    arguments = as_arguments(settings | {"search__latency_table": "other.json"})
    assert Search(gradus, *arguments, search__target="6ms").widths["conv2"] == 6
    assert "below the 2 ms of the narrowest" in gradus.fails("search", *arguments, "--search.target=1ms")
    assert "and not for mnist_cnn at factor 2" in gradus.fails("search", *arguments, "--model.factor=2")
    del table["parts_ms"]["fc1"]["4 to 16"]
    (gradus.folder / "other.json").write_text(json.dumps(table))
    assert "lacks parts_ms: fc1: 4 to 16" in gradus.fails("search", *arguments)


def test_the_result_trains_and_needs_its_file_no_longer(gradus):
    folder = write_search_records(gradus.folder / "data")
    recipe = ["--config", CONFIGS / "search_cifar10.yaml", "--num_epochs=3", "--data.train_transforms=[]"]
    found = Search(gradus, folder, *recipe, search__warmup_epochs=0)
    assert "12 training and 3 validation" in found.stdout
    assert "8 masks, trained on 6 images" in found.stdout
    assert list(found.widths) == ["conv2d_01"] + [f"irb_{i:02}" for i in range(1, 18)]
    assert len({found.widths[f"irb_{i:02}"] for i in range(7, 11)}) == 1
    assert "train what it found" in gradus.fails("eval", found.folder)

    run = gradus.train(folder, model__architecture=found.file, num_epochs=1)
    assert (run.config["model"]["name"], run.config["model"]["architecture"]) == (FBNET, found.widths)
    for block, before in zip(list(found.widths)[2:], list(found.widths.values())[1:], strict=False):
        assert run.weights[f"{block}.conv_pwl.weight"].shape == (found.widths[block], 6 * before, 1, 1)
    found.file.unlink()
    assert_close(gradus.evaluate(run.export)["loss"], run.logged("eval", "loss")[-1])
    assert (
        gradus.train(folder, model__weights=run.export, num_epochs=1).config["model"]["architecture"]
        == found.widths
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("conv1: 4\nfc1: 8", "lacks the width of conv2"),
        ("conv1: 4\nconv2: 4\nconv3: 4\nfc1: 8", '"conv3" is no layer of mnist_cnn'),
        ("conv1: 4\nconv2: 0\nfc1: 8", 'conv2: "0" is no width'),
        ("conv1: 4\nconv2: 2.5\nfc1: 8", 'conv2: "2.5" is no width'),
        ("conv1: 4\nconv2: 4\nfc1: 1000000", 'fc1: "1000000" is no width'),
        ("conv1: 4\nconv2: 4\nconv2: 5\nfc1: 8", "conv2"),
        ("[4, 4, 8]", "holds no widths"),
        ("# model.name: resnet20\nconv1: 4", "resnet20 has no widths to choose"),
    ],
)
def test_a_wrong_architecture_is_refused_by_key(gradus, data, text, message):
    (gradus.folder / "widths.yaml").write_text(text)
    refusal = gradus.refuses(data(), model__architecture="widths.yaml")
    assert "widths.yaml" in refusal
    assert message in refusal


def test_it_starts_from_a_trained_network_but_not_the_other_way_round(gradus, data):
    folder = data(50)
    trained = gradus.train(folder, **SMALL, num_epochs=1)
    run = Search(
        gradus, folder, **SHORT, model__weights=trained.export, learning_rate=1e-30, schedule__name="constant"
    )
    assert_close(run.state["fc1.weight"], trained.weights["fc1.weight"])
    assert "holds the supernet" in gradus.refuses(folder, model__weights=max(run.checkpoints.values()))


def test_check_reads_the_architectures_split_too(gradus):
    folder = write_search_records(
        gradus.folder / "data", SPLITS | {"train_arch": [*SPLITS["train_arch"], (b"\x89PNG", 0)]}
    )
    arguments = [
        folder,
        "--search.enabled",
        "--search.warmup_epochs=0",
        "--data.train_split=train_weights",
        "--json",
    ]
    found = json.loads(gradus("check", *arguments, *as_arguments(SMALL), status=2).stdout)
    assert (found["train_examples"], len(found["bad_files"])) == (12 + 7, 1)


def test_a_phase_of_resizing_resets_the_weights_optimizer_alone(gradus, data):
    settings = {"model__name": FBNET, "num_epochs": 2, "search__warmup_epochs": 0, "optimizer__name": "adam"}
    run = Search(
        gradus, data(50, shape=(16, 16, 3)), **settings, resizing="{scales: [0.5, 1], reset_optimizer: true}"
    )
    counts = {
        "architecture" in name: x
        for name, x in run.state.items()
        if name.startswith("state.optimizer") and x.ndim == 0
    }
    assert counts == {False: 1, True: 2}


def test_widths_are_matched_by_name(gradus, data):
    (gradus.folder / "widths.yaml").write_text("fc1: 7\r\nconv2: 5\r\nconv1: 3\r\n", encoding="utf-8-sig")
    weights = gradus.train(data(), model__architecture="widths.yaml", num_epochs=1).weights
    assert [len(weights[f"{name}.bias"]) for name in ("conv1", "conv2", "fc1")] == [3, 5, 7]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--search.target=100FLOP", "100 FLOPs is below the 2.43 KFLOPs of the narrowest network"),
        ("--search.target=20", "such as 2ms"),
        ("--search.target=2ms --search.cost=flops", "is a budget of latency"),
        ("--model.name=resnet20", "has no widths to search"),
        ("--model.algebra=complex", "does not go with a search"),
        ("--schedule.name=plateau", "does not go with a search"),
        ("--search.fraction=0.01", "leaves the architecture 0 examples"),
        ("--data.drop_last --batch_size=16", "10 examples, and with data.drop_last it needs 16"),
        ("--search.output=.", "is a folder"),
    ],
)
def test_what_cannot_be_searched_is_refused(gradus, data, words, message):
    assert message in gradus.fails("search", data(50), *as_arguments(SMALL), *words.split())


UPSTRIDE = """
model_name: FBNet_MobileNetV2CIFARUP
framework: tensorflow
num_classes: 3
input_size: [8, 8, 3]
num_epochs: 2
checkpoint_dir: saved
log_dir: logs
dataloader: {name: records, batch_size: 6, train_list: [Normalize], val_list: [Normalize]}
optimizer: {name: sgd_momentum, lr: 0.05, weight_decay: 0.002, lr_decay_strategy: {lr_params: {alpha: 0.1}}}
"""
NESTED_KEYS = """
arch_search:
  num_warmup: 1
  exported_architecture: out/found.yml
  temperature: {init_value: 4, decay_rate: 0.25, decay_steps: 2}
  optimizer: {name: sgd_nesterov, lr: 0.3, momentum: 0.5}
"""
FIRST_KEYS = """
arch_search: {num_warmup: 1}
exported_architecture: out/found.yml
temperature: {init_value: 4, decay_rate: 0.25, decay_steps: 2}
arch_optimizer_param: {name: sgd_nesterov, lr: 0.3, momentum: 0.5}
"""


@pytest.mark.parametrize(
    ("command", "keys"), [("search", NESTED_KEYS), ("train", FIRST_KEYS)], ids=["nested", "first"]
)
def test_upstrides_config_searches_and_its_result_loads(gradus, command, keys):
    write_search_records(gradus.folder / "records")
    (gradus.folder / "a.yml").write_text(UPSTRIDE + keys)
    process = gradus(command, "--yaml_config", "a.yml")
    assert process.stderr == ""
    assert "Architecture updated, Epoch 1, " in process.stdout
    name = "FBNet_MobileNetV2CIFARUP_tensorflow"
    config = yaml.safe_load((gradus.folder / "saved" / name / "config.yaml").read_text())
    expected = {
        "cost": "parameters",
        "cost_weight": 0,
        "share_masks": False,
        "temperature": 4,
        "temperature_decay": 0.5,
    }
    assert expected.items() <= config["search"].items()
    expected = {
        "name": "sgd",
        "learning_rate": 0.3,
        "momentum": 0.5,
        "nesterov": True,
        "rate_in_momentum": True,
    }
    assert expected.items() <= config["search"]["optimizer"].items()
    assert_close([config["loss"]["l2_penalty"], config["schedule"]["final_learning_rate"]], [0.002, 0.005])
    alphas = json.loads((gradus.folder / "logs" / name / "alpha.json").read_text())
    assert (list(alphas), len(alphas["0"])) == (["0", "1"], 18)
    assert {"train", "validation", "arch"} <= {
        path.name for path in (gradus.folder / "logs" / name).iterdir()
    }

    gradus("train", "--yaml_config", "a.yml", "--load_searched_arch", "out/found.yml")
    weights = load_file(gradus.folder / "saved" / f"{name}_factor1" / "export/model.safetensors")
    widths = yaml.safe_load((gradus.folder / "out/found.yml").read_text())
    assert len(weights["irb_17.bn3.bias"]) == widths["irb_17"]
