import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file, save_file
from safetensors.torch import load_file as load_torch
from torch.nn import functional

import torch_models
from harness import assert_close, cifar_bytes, examples, write_idx


def test_the_figures_are_those_of_pytorch(gradus, data):
    run = gradus.train(data(200, 103), batch_size=8, num_epochs=3)
    model = torch_models.MnistCnn(side=8)
    model.load_state_dict(load_torch(run.export))
    images, labels = (torch.tensor(array) for array in examples(103, seed=1))
    logits = model(images[:, None] / 255).detach()
    confusion = np.zeros((10, 10), int)
    np.add.at(confusion, (labels.numpy(), logits.argmax(1).numpy()), 1)

    for arguments in ([run.folder], [run.checkpoints[75], "--batch_size=1"], [run.export, "data"]):
        result = gradus.evaluate(*arguments)
        assert (result["examples"], result["accuracy"]) == (103, confusion.trace() / 103)
        assert_close(result["loss"], functional.cross_entropy(logits, labels.long()).item())
        assert result["top5_accuracy"] == (logits.topk(5).indices == labels[:, None]).sum().item() / 103
        assert result["confusion_matrix"] == confusion.tolist()
    for label, figures in enumerate(result["classes"]):
        hits, predicted = confusion[label, label], confusion[:, label].sum()
        assert figures["recall"] == hits / confusion[label].sum()
        assert figures["precision"] == (hits / predicted if predicted else None)

    lines = gradus("eval", run.folder).stdout.splitlines()
    assert lines[2].startswith(
        f"examples: 103, loss: {result['loss']:.4f}, accuracy: {100 * result['accuracy']:.2f}"
    )
    assert [[int(word) for word in line.split()[1:]] for line in lines[-10:]] == confusion.tolist()


def test_top_5_is_left_out_with_two_classes(gradus, data):
    run = gradus.train(data(classes=2), num_epochs=1)
    assert "top5_accuracy" not in gradus.evaluate(run.folder)
    assert "note: top-5 is left out" in gradus("eval", run.folder).stdout


def test_use_picks_the_weights(gradus, misleading_data):
    run = gradus.train(misleading_data, batch_size=8, ema__decay=0.9, checkpoint="{best_by: loss, keep: 1}")
    losses = run.logged("eval", "loss")
    assert_close(gradus.evaluate(run.folder)["loss"], losses[-1])
    assert_close(gradus.evaluate(run.folder, "--use", "best")["loss"], min(losses))
    tensors = load_file(run.checkpoints[20])
    save_file({name: tensors[f"state.ema.{name}"] for name in run.weights}, gradus.folder / "bare")
    loss = gradus.evaluate(run.folder, "--use=ema")["loss"]
    assert_close(loss, losses[-1])
    assert gradus.evaluate(run.folder, "--use=last")["loss"] != pytest.approx(loss)
    assert_close(loss, gradus.evaluate("bare", misleading_data)["loss"])


def test_without_a_validation_split_only_the_runs_own_data_is_held_out(gradus, data):
    run = gradus.train(data(100, 0), num_epochs=1)
    result = gradus.evaluate(run.folder)
    assert result["examples"] == 10
    assert_close(result["loss"], run.logged("eval", "loss")[0])
    assert gradus.evaluate(run.folder, data(70, 0, name="other"))["examples"] == 70


def test_classes_are_matched_by_name(gradus):
    images, labels = examples(20, (32, 32, 3))
    names = list("abcdefghij")

    def folder(name, names, labels):
        (path := gradus.folder / name).mkdir()
        for file in [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]:
            (path / file).write_bytes(cifar_bytes(images, labels))
        (path / "batches.meta.txt").write_text("\n".join(names))
        return path

    run = gradus.train(folder("first", names, labels), model__name="mnist_cnn", num_epochs=1)
    expected = gradus.evaluate(run.folder)
    assert gradus.evaluate(run.folder, folder("reversed", names[::-1], 9 - labels)) == expected | {
        "data": "reversed"
    }
    assert (
        "matched by position"
        in gradus("eval", run.folder, folder("renamed", list("klmnopqrst"), labels)).stderr
    )


def test_a_wrong_call_is_refused(gradus, data):
    run = gradus.train(data(classes=2), num_epochs=1, steps_per_eval=0, run_dir="run")
    save_file(run.weights, gradus.folder / "bare")
    save_file(run.weights, gradus.folder / "later", {"gradus_format": "3"})
    write_idx(gradus.folder / "more", examples(20), examples(20))
    for words, cause in {
        "": "there is no MODEL",
        "missing": "cannot be read",
        "data": "holds no checkpoint",
        "run --use=first": "one of last, best, ema, averaged",
        "run --use=best": "nothing was evaluated",
        "run --use=ema": "no moving average",
        "run --use=averaged": "gradus average",
        "run more": "has the label 2",
        "bare": "does not say what data",
        "bare data --use=best": "is no run folder",
        "later": "use a newer gradus",
    }.items():
        assert cause in gradus.fails("eval", *words.split())


def test_a_score_over_fewer_images_does_not_stay_the_best(gradus, data):
    common = {"data__source": data(), "batch_size": 1, "optimizer__learning_rate": 0, "run_dir": "run"}
    gradus.train(**common, num_epochs=1, steps_per_eval=1)
    assert "(epoch 2)" in gradus.train(**common, num_epochs=3).stdout


@pytest.mark.usefixtures("from_scratch")
def test_a_bad_picture_is_left_out_as_in_training(gradus):
    for number in range(24):
        path = gradus.folder / f"photos/{'train' if number < 16 else 'val'}/{number % 2}/{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (number, 0, 0)).save(path)
    path.write_bytes(b"")
    run = gradus.train("photos", model__input_size=8, num_epochs=1)
    scores = gradus.evaluate(run.folder)
    assert scores["examples"] == 7
    assert scores["loss"] == pytest.approx(run.logged("eval", "loss")[0])
