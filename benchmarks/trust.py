"""How well the default run finds wrong labels, calibrates itself, and tells pictures of something else."""

import argparse
import csv
import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

GRADUS = Path(__file__).resolve().parent.parent / "build/release/bin/gradus"
SEEDS, WRONG, FIRST = 5, 10, 20

Rows = list[list[str]]


def output(*arguments: str | Path) -> list[Any]:
    lines = subprocess.check_output([GRADUS, *arguments, "--json"], text=True).splitlines()
    return [json.loads(line) for line in lines]


def train(rows: Rows, scratch: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    with (folder / "data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["file", "label", "split"], *rows])
    command: list[str | Path] = [GRADUS, "train", folder / "data.csv", f"--run_dir={folder}/run"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return folder / "run"


def wrong_labels_found(rows: Rows, seed: int, scratch: Path) -> int:
    draw, changed = random.Random(seed), [list(row) for row in rows]
    wrong = draw.sample([row for row in changed if row[2] == "train"], WRONG)
    for row in wrong:
        row[1] = draw.choice(sorted({label for _, label, _ in rows} - {row[1]}))
    suspects = list(csv.DictReader((train(changed, scratch) / "suspect_labels.csv").open()))
    return len({suspect["path"] for suspect in suspects[:FIRST]} & {row[0] for row in wrong})


def unfamiliar(run: Path, *paths: Path) -> float:
    return statistics.mean(float(line["unfamiliar"]) for line in output("predict", run, *paths))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark trust", description=__doc__)
    parser.add_argument("sets", type=Path, nargs=2, help="two folders with train/CLASS/ and val/CLASS/")
    first, second = (folder.resolve() for folder in parser.parse_args().sets)
    for own, other in ((first, second), (second, first)):
        rows = [[str(file), file.parent.name, file.parents[1].name] for file in sorted(own.glob("*/*/*"))]
        with tempfile.TemporaryDirectory() as name:
            run = train(rows, scratch := Path(name))
            [scores] = output("eval", run)
            keys = ("accuracy", "mean_confidence", "calibration_error", "temperature")
            print(f"{own.name}:", ", ".join(f"{key} {scores[key]:.3f}" for key in keys))
            found = [wrong_labels_found(rows, seed, scratch) for seed in range(SEEDS)]
            print(f"  of {WRONG} wrong labels, among the first {FIRST} suspects: {found}")
            print(f"  unfamiliar: {unfamiliar(run, own / 'val'):.1%} of its own validation photos")
            print(f"  unfamiliar: {unfamiliar(run, other / 'train', other / 'val'):.1%} of {other.name}")
            for label in sorted({row[1] for row in rows}):
                without = train([row for row in rows if row[1] != label], scratch)
                share = unfamiliar(without, own / "val" / label)
                print(f"  unfamiliar: {share:.0%} of {label}, held out of training", flush=True)


if __name__ == "__main__":
    main()
