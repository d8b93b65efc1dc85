"""Under the real mpirun, the number of ranks changes an update by rounding alone."""

import json
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file

from harness import (
    BIN,
    CONFIGS,
    LOOPBACK_TCP,
    assert_close,
    assert_same_run,
    examples,
    identical,
    public_data,
    relative_distance,
    write_idx,
)
from searches import Search

COLOUR = (8, 8, 3)


def seen_by_each(gradus, ranks, **settings):
    """For each rank: the [epoch, index, digest] of the examples that it loads, and its variables' digests."""
    (gradus.folder / "settings.json").write_text(json.dumps(settings, default=str))
    command = [*gradus.on(ranks).launcher, BIN / "dump_ranks", "settings.json"]
    subprocess.run(command, cwd=gradus.folder, check=True, timeout=120)
    return [json.loads((gradus.folder / f"rank-{rank}.json").read_text()) for rank in range(ranks)]


def assert_same_log(actual, expected):
    for line, wanted in zip(actual.metrics, expected.metrics, strict=True):
        assert line == pytest.approx(wanted, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize("ranks", [2, 3])
def test_ten_updates_with_an_uneven_last_batch(gradus, data, ranks):
    common = {"data__source": data(9 * 32 + 7), "batch_size": 32, "num_epochs": 1, "log_every_steps": 1}
    alone, together = gradus.train(**common), gradus.on(ranks).train(**common)
    assert together.logged("step", "examples") == [32] * 9 + [7]
    assert_close(together.weights, alone.weights)
    assert_same_log(together, alone)
    assert together.stdout.count("eval epoch: 1") == together.stdout.count("run folder:") == 1


@pytest.mark.parametrize(("ranks", "model"), [(2, "mnist_cnn"), (3, "resnet20")])
def test_each_example_is_used_once_and_all_ranks_hold_the_same_bits(gradus, data, ranks, model):
    settings = {"data": {"source": data(66, shape=COLOUR)}, "model": {"name": model}, "batch_size": 32}
    settings |= {"num_epochs": 1, "optimizer": {"name": "adamw", "clip_norm": 0.1}}
    seen = seen_by_each(gradus, ranks, **settings)
    assert sorted(index for rank in seen for _, index, _ in rank["examples"]) == list(range(66))
    assert all(abs(len(rank["examples"]) - 66 / ranks) <= 2 for rank in seen)
    assert all(rank["variables"] == seen[0]["variables"] for rank in seen)


@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize("group", [32, 16, 4])
def test_one_update_with_batch_norm(gradus, data, ranks, group):
    common = {"data__source": data(32, shape=COLOUR), "model__name": "resnet20", "model__norm_group": group}
    common |= {"batch_size": 32, "num_epochs": 1}
    start = gradus.train(**common, learning_rate=0).weights
    alone, together = gradus.train(**common), gradus.on(ranks).train(**common)
    assert relative_distance(together.weights, alone.weights, start) < 1e-3
    assert_close(together.weights, alone.weights)
    assert together.weights["bn1.num_batches_tracked"] == 32 // group
    assert ("exchange the statistics" in together.stdout) == (32 // group < ranks)


@pytest.mark.parametrize(
    "settings",
    [
        {"batch_size": 8, "gradient_accumulation_steps": 5},
        {"batch_size": 8, "gradient_accumulation_steps": 5, "model__norm_group": 4},
        {"batch_size": 8, "gradient_accumulation_steps": 6, "model__norm_group": 16},
        {"batch_size": 2, "gradient_accumulation_steps": 17, "model__input_size": 16},
        {"batch_size": 34, "device": "reference"},
        {"batch_size": 34, "model__name": "upstride/ResNet20CIFAR", "model__algebra": "complex"}
        | {"model__algebra_norm": "whitening"},
    ],
    ids=str,
)
def test_one_update_whose_last_step_leaves_a_rank_without_examples(gradus, data, settings):
    common = {"data__source": data(34, shape=COLOUR), "model__name": "resnet20", "num_epochs": 1} | settings
    assert_close(gradus.on(3).train(**common).weights, gradus.train(**common).weights)


def test_shares_of_two_examples_and_of_one_send_the_same_buckets(gradus, data):
    common = {"data__source": data(67, shape=(16, 16)), "num_epochs": 1}
    assert_close(gradus.on(2).train(**common).weights, gradus.train(**common).weights)


def test_what_spans_examples_is_defined_over_the_update(gradus, data):
    common = {"data__source": data(90), "batch_size": 16, "gradient_accumulation_steps": 2, "num_epochs": 3}
    common |= {"model__dropout": 0.3, "data__mixup_alpha": 0.4, "loss__class_weights": list(range(1, 11))}
    common |= {"optimizer__clip_norm": 0.5, "ema__decay": 0.8, "tensorboard__histograms": True}
    common["schedule"] = "{name: plateau, patience: 1, min_delta: 9}"
    alone, together = gradus.train(**common), gradus.on(3).train(**common)
    assert len(set(together.logged("train", "learning_rate"))) == 2
    assert_same_log(together, alone)
    assert_close(*(load_file(max(run.checkpoints.values())) for run in (together, alone)))


def test_an_early_stop_ends_all_ranks(gradus, misleading_data):
    common = {"num_epochs": 50, "early_stopping__patience": 2, "checkpoint__best_by": "loss"}
    together = gradus.on(2).train(misleading_data, **common)
    assert "stopped early" in together.stdout
    assert_same_log(together, gradus.train(misleading_data, **common))


def test_a_model_whose_gradient_fills_many_buckets(gradus, data):
    common = {"data__source": data(16, shape=COLOUR), "model__name": "resnet18", "model__input_size": 64}
    common |= {"batch_size": 16, "num_epochs": 1, "steps_per_eval": 0}
    assert_close(gradus.on(4, LOOPBACK_TCP).train(**common).weights, gradus.train(**common).weights)


def test_bf16(gradus, data):
    common = {"data__source": data(32), "num_epochs": 1}
    together, alone = (launched.train(**common, precision="bf16") for launched in (gradus.on(2), gradus))
    assert_close(together.weights, alone.weights)
    assert not identical(together.weights, gradus.on(2).train(**common).weights)


@pytest.mark.parametrize(
    ("group", "way"), [(8, "in micro-batches of"), (64, "some activations are computed twice")]
)
def test_a_memory_limit_holds_for_each_rank(gradus, data, group, way):
    common = {"data__source": data(64, shape=COLOUR), "model__input_size": 96, "model__name": "resnet20"}
    common |= {"model__norm_group": group, "num_epochs": 1}
    limited = gradus.on(2).train(**common, memory_limit="220MiB")
    assert way in limited.stdout
    assert_close(limited.weights, gradus.train(**common).weights)


def test_an_update_that_is_not_finite_on_one_rank_is_skipped_by_all(gradus):
    images, labels = np.zeros((24, 8, 8), np.uint8), examples(24)[1]
    validation = images[:10].copy(), labels[:10]
    images[15] = 255  # In the second rank's share of the second step.
    common = {
        "data__source": write_idx(gradus.folder / "data", (images, labels), validation),
        "batch_size": 8,
    }
    common |= {
        "data__train_transforms": [{"normalize": {"mean": 0, "std": 1e-5}}] * 8,
        "data__shuffle": False,
    }
    together = gradus.on(2).train(**common, num_epochs=1)
    assert together.stderr.split("; fix: ")[:-1] == [
        "warning: step 2: the update is not finite, and is skipped (1 so far)"
    ]
    assert_close(together.weights, gradus.train(**common, num_epochs=1).weights)


@pytest.mark.parametrize(("images", "ranks"), [(101, 2), (101, 3), (2, 3)])
def test_each_validation_image_counts_once(gradus, data, images, ranks):
    common = {"data__source": data(64, images), "batch_size": 16, "num_epochs": 2}
    alone, together = gradus.train(**common), gradus.on(ranks).train(**common)
    assert together.logged("eval", "examples") == [images] * 2
    assert together.logged("eval", "accuracy") == alone.logged("eval", "accuracy")
    scores, expected = gradus.on(ranks).evaluate(alone.folder), gradus.evaluate(alone.folder)
    assert_close(scores.pop("loss"), expected.pop("loss"))
    assert scores == expected


def test_copies_of_one_image_are_augmented_as_on_one_process(gradus):
    images, labels = examples(1, COLOUR)[0].repeat(12, 0), examples(12)[1]
    source = write_idx(gradus.folder / "data", (images, labels), (images, labels))
    settings = {
        "data": {"source": source, "train_transforms": [{"rotate": 30}]},
        "batch_size": 8,
        "num_epochs": 2,
    }
    alone, together, again = (
        sorted(example for rank in seen_by_each(gradus, ranks, **settings) for example in rank["examples"])
        for ranks in (1, 2, 2)
    )
    assert len({digest for _, _, digest in together}) == 24
    assert together == alone == again


def test_a_rerun_repeats_every_bit(gradus, data):
    common = {
        "data__source": data(70, shape=COLOUR),
        "model__name": "resnet20",
        "batch_size": 32,
        "num_epochs": 2,
    }
    assert_same_run(gradus.on(3).train(**common), gradus.on(3).train(**common))


def test_a_search_finds_the_same(gradus, data):
    common = {"data__source": data(60), "batch_size": 16, "num_epochs": 3, "search__warmup_epochs": 1}
    common |= {"model__name": "mnist_cnn", "search__target": "50Kparameters", "search__cost": "parameters"}
    together, alone = Search(gradus.on(2), **common), Search(gradus, **common)
    assert together.widths == alone.widths
    assert_close(together.state, alone.state)


def test_a_search_for_latency_takes_the_leaders_table(gradus, data):
    common = {
        "data__source": data(60),
        "num_epochs": 2,
        "search__warmup_epochs": 1,
        "search__cost": "latency",
    }
    together = Search(gradus.on(2), **common)
    assert_close(
        together.state, Search(gradus, **common, search__latency_table=together.folder / "latency.json").state
    )


def test_mnist_reaches_98_5_percent_over_tcp(gradus):
    run = gradus.on(2, LOOPBACK_TCP).train(public_data("mnist"), "--config", CONFIGS / "mnist.yaml")
    assert run.logged("eval", "accuracy")[-1] >= 0.985
