"""data.group_column keeps a group on one side."""

import numpy as np
import pytest
from PIL import Image

from layouts import TINY, Reading, draw, write
from pretrained import save_backbone


def patients(folder, sizes):
    """Each patient has pictures of both classes, and is the only one with so many."""
    rows = [(f"{size}/{i}.png", "ab"[i % 2], f"P{size}") for size in sizes for i in range(size)]
    draw(folder, *(name for name, _, _ in rows))
    return write(folder / "t.csv", "file,label,patient", *map(",".join, rows))


@pytest.mark.parametrize(
    "options",
    [["--data.val_fraction=0.3"], ["--data.train_split=train[:60%]", "--data.val_split=train[60%:]"]],
)
def test_a_hold_out_and_a_slice_take_whole_groups(gradus, options):
    table = patients(gradus.folder / "data", [2, 4, 8, 16, 32])
    run = gradus.train(table, *TINY, *options, data__group_column="patient", num_epochs=1)
    entries = np.fromfile(run.folder / "examples.bin", [("_", "V24"), ("label", "i4"), ("split", "i4")])
    held = int(entries["split"].sum())
    assert len(entries) == 62
    assert 0 < held < 40
    # The bits of the count say who is held out. Had those patients been cut, some of them would train.
    rows = [line for line in table.read_text().split() if line[0] == "f" or int(line.split("/")[0]) & held]
    scored = gradus.evaluate(
        run.folder,
        write(table.with_name("held.csv"), *rows),
        "--data.val_split=null",
        "--data.train_split=null",
    )
    assert scored["examples"] == held
    assert not any("train" in note for note in scored["notes"])


def test_groups_on_both_sides_of_the_datas_own_splits_are_warned_of(gradus):
    draw(gradus.folder, "1.png", "2.png", "3.png")
    table = write(
        gradus.folder / "t.csv", "file,label,split,who", "1.png,a,train,P", "2.png,b,train,Q", "3.png,a,val,P"
    )
    assert (
        "1 validation picture in a group that also trains"
        in Reading(gradus, table, "--data.group_column=who").notes
    )


def test_folds_do_not_let_a_probe_recognize_the_patient(gradus):
    random, rows = np.random.default_rng(0), []
    for patient in range(21):
        look = random.integers(0, 256, (4, 4, 3)).repeat(8, 0).repeat(8, 1)
        for i in range(5):
            pixels = 0.65 * look + 0.35 * random.integers(0, 256, (4, 4, 3)).repeat(8, 0).repeat(8, 1)
            Image.fromarray(pixels.astype(np.uint8)).save(gradus.folder / f"{patient}-{i}.png")
            rows.append(f"{patient}-{i}.png,{patient % 2 if patient else 2},P{patient}")
    table = write(gradus.folder / "t.csv", "file,label,patient", *rows)
    save_backbone(gradus.folder / "weights")
    settings = {"model__weights": "weights", "recipe": "probe"}
    [flattered] = gradus.train(table, **settings).metrics
    [honest] = gradus.train(table, **settings, data__group_column="patient").metrics
    assert honest["accuracy"] < flattered["accuracy"]  # The labels have nothing to do with the pictures.
    assert (honest["examples"], flattered["examples"]) == (100, 105)  # A class's only patient must train.
