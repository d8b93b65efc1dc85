import json

import numpy as np
import pytest
import torch
from safetensors import torch as torch_files
from safetensors.numpy import load_file, save_file

import torch_models
from harness import assert_close, examples, identical, metadata_of, write_idx


@pytest.fixture
def average(gradus):
    """Saves each dictionary of PyTorch tensors, and gives what gradus makes of the files."""

    def of(inputs, *options):
        paths = [gradus.folder / f"{number}.safetensors" for number in range(len(inputs))]
        for tensors, path in zip(inputs, paths, strict=True):
            torch_files.save_file(tensors, path)
        gradus("average", *paths, "--output=mean", *options)
        return torch_files.load_file(gradus.folder / "mean")

    return of


def steps_read(process):
    return [int(line[-20:-12]) for line in process.stdout.splitlines() if line.startswith("reading: ")]


def test_the_mean_of_checkpoints_is_a_model_like_any_other(gradus, data):
    common = {"data__source": data(shape=(8, 8, 3)), "model__name": "resnet20", "learning_rate": 0.1}
    run = gradus.train(**common, num_epochs=3, run_dir="run")
    gradus("average", "run")
    result = run.folder / "averaged/model.safetensors"
    mean, inputs = load_file(result), [load_file(path) for path in run.checkpoints.values()]
    assert mean.keys() == run.weights.keys()
    for name, tensor in mean.items():
        exact = np.mean([np.float64(one[name]) for one in inputs], 0)
        expected = run.weights[name] if name.endswith("tracked") else exact.astype(np.float32)
        np.testing.assert_array_equal(tensor, expected, strict=True)
    assert json.loads(metadata_of(result)["averaged_from"]) == [
        path.name for path in run.checkpoints.values()
    ]

    tuned = gradus.train(
        common["data__source"],
        model__weights=result,
        gradient_accumulation_steps=2,
        batch_size=8,
        num_train_steps=1,
    )
    assert identical(tuned.weights, mean)
    assert_close(gradus.evaluate("run", "--use=averaged")["loss"], tuned.logged("eval", "loss")[0])
    assert "at step 3, from" in gradus.train(**common, num_epochs=4, run_dir="run").stdout


def test_counters_and_ignored_tensors_come_from_the_newest(gradus, average, data):
    inputs = [
        {"n": torch.tensor(n), "big": torch.tensor(2**60 + n), "mask": torch.tensor([n > 300])}
        | {name: torch.tensor([float(n)]) for name in ("w", "head.w", "bn.running_var")}
        | {"empty": torch.zeros(0, 3)}
        for n in (100, 200, 301)
    ]
    mean = average(inputs, "--ignore", "^head", "--ignore=running_")
    torch.testing.assert_close(mean, inputs[2] | {"w": torch.tensor([601 / 3])}, rtol=0, atol=0)

    run = gradus.train(data(), num_epochs=2)
    gradus("average", run.checkpoints[2], run.checkpoints[1], "--ignore=.")
    assert identical(load_file(run.folder / "averaged/model.safetensors"), run.weights)


@pytest.mark.parametrize(("dtype", "count", "value"), [(torch.float16, 8, 60000), (torch.bfloat16, 300, 1)])
def test_sums_do_not_overflow_or_stall(average, dtype, count, value):
    one = {"w": torch.full((3,), value, dtype=dtype)}
    torch.testing.assert_close(average([one] * count), one, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_each_16_bit_mean_is_rounded_as_pytorch_rounds(average, dtype):
    every = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    every = every[every.isfinite()]
    for others in ([every.roll(1)], [every.roll(1), every, every]):  # Ties, and quarters.
        exact = torch.stack([every, *others]).double().mean(0)
        mean = average([{"w": one.clone()} for one in (every, *others)])["w"]
        torch.testing.assert_close(mean, exact.to(dtype), rtol=0, atol=0)


@pytest.mark.parametrize("batches", [2, 3])
def test_recomputed_statistics_are_those_of_update_bn(gradus, batches):
    images, labels = examples(40, (8, 8, 3))
    folder = write_idx(gradus.folder / "data", (images, labels), (images, labels))
    run = gradus.train(folder, model__name="resnet20", batch_size=16, data__shuffle=False, num_epochs=3)
    gradus("average", run.folder, "--output=plain")
    gradus("average", run.folder, "--output=new", "--recompute-norm", *["--batches=2"] * (batches == 2))
    plain, new = (load_file(gradus.folder / name) for name in ("plain", "new"))

    model = torch_models.CifarResNet()
    model.load_state_dict(torch_files.load_file(gradus.folder / "plain"))
    torch.optim.swa_utils.update_bn(
        (torch.tensor(images).permute(0, 3, 1, 2) / 255).split(16)[:batches], model
    )
    for name, theirs in model.state_dict().items():
        if "running" in name:
            assert_close(new[name], theirs.numpy())
        else:
            np.testing.assert_array_equal(new[name], plain[name], strict=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"b": None}, 'odd: has no tensor "b", but sound has'),
        ({"c": np.ones(1, "f4")}, 'odd: has a tensor "c", but sound has not'),
        ({"b": np.ones(3, "f4")}, 'odd: has "b" as F32 [3], but sound as F32 [2]'),
        ({"b": np.ones(2, "f2")}, 'odd: has "b" as F16 [2], but sound as F32 [2]'),
        ({"b": np.array([1, np.nan], "f4")}, 'odd: "b" holds NaN'),
    ],
)
def test_inputs_that_differ_are_refused(gradus, change, cause):
    sound = {"a": np.ones(2, "f4"), "b": np.ones(2, "f4")}
    save_file(sound, gradus.folder / "sound")
    save_file({name: x for name, x in (sound | change).items() if x is not None}, gradus.folder / "odd")
    assert cause in gradus.fails("average", "sound", "odd", "sound", "--output=mean")


def test_other_classes_are_refused(gradus, data):
    first, second = (
        gradus.train(data(classes=2), data__classes=names).export for names in ("[a, b]", "[a, c]")
    )
    message = gradus.fails("average", first, second, "--output=mean")
    assert f'{second}: has "c" as class 1, but {first} has "b"' in message


def test_the_last_and_the_best(gradus, data, misleading_data):
    for steps in (2, 9, 10, 100):
        gradus.train(
            data(), num_train_steps=steps, steps_per_eval=0, checkpoint__every_epochs=0, run_dir="run"
        )
    assert steps_read(gradus("average", "run", "--last", 3)) == [9, 10, 100]
    assert "only 4 exist" in gradus.fails("average", "run", "--last=5")
    assert "only 0 exist with a validation score" in gradus.fails("average", "run", "--best=1")

    run = gradus.train(misleading_data, batch_size=8, checkpoint="{best_by: loss, every_steps: 3, keep: 0}")
    best = sorted(zip(run.logged("eval", "loss"), run.logged("eval", "step"), strict=True))[:2]
    assert steps_read(gradus("average", run.folder, "--best=2")) == sorted(step for _, step in best)


def test_a_wrong_call_is_refused(gradus, data):
    gradus.train(data(), num_epochs=2, run_dir="run")
    export = "run/export/model.safetensors"
    for words, cause in {
        "": "there is no INPUT",
        "data": "holds no checkpoint",
        "run --last=0": "whole number from 1",
        "run --last=1 --best=1": "both --last and --best",
        "run --batches=1": "not expected here",
        "run --ignore=(": "not a regular expression",
        "run --ignore=fc3": "matches no tensor",
        "run --output=data": "not a file's name",
        "run --output=run/checkpoints/step-00000009.safetensors": "place of an input or of a checkpoint",
        f"{export} --output=./{export}": "place of an input",
        f"{export} --last=1": "not the one run folder",
        export: "--output",
    }.items():
        assert cause in gradus.fails("average", *words.split())


def test_the_order_of_the_inputs_changes_no_byte(gradus):
    for name, value in {"a": 1e30, "b": 1.0, "c": -1e30}.items():
        save_file({"w": np.float32([value]), "n": np.array([ord(name)])}, gradus.folder / name)
    for order in ("abc", "cab"):
        gradus("average", *order, f"--output={order}")
    assert (gradus.folder / "abc").read_bytes() == (gradus.folder / "cab").read_bytes()
