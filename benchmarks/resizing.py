"""Trains on a folder of photos with and without progressive resizing, and prints time and accuracy.

Other arguments are settings for both sides. The sides take turns, seed by seed.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

GRADUS = Path(__file__).resolve().parent.parent / "build/release/bin/gradus"
RECIPE = [
    "--model.name=resnet18",
    "--model.input_size=128",
    "--batch_size=32",
    "--num_epochs=10",
    "--recipe=scratch",
    "--optimizer={name: adamw, learning_rate: 0.001, weight_decay: 0.05}",
    "--schedule={name: warmup_cosine, warmup_epochs: 1}",
]


def train(data: Path, settings: list[str]) -> tuple[float, float]:
    """The seconds of the whole command, and the last validation accuracy."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(
            [GRADUS, "train", data, *settings, f"--run_dir={folder}"], check=True, stdout=subprocess.DEVNULL
        )
        seconds = time.perf_counter() - start
        lines = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
    return seconds, [line["accuracy"] for line in lines if line["kind"] == "eval"][-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path, help="a folder of photos")
    parser.add_argument(
        "--phases", default="{scales: [0.5, 1], portions: [0.7, 0.3]}", help="resizing's settings"
    )
    parser.add_argument("--seeds", type=int, default=3)
    options, settings = parser.parse_known_args()
    sides = {"plain": [], "resized": [f"--resizing={options.phases}"]}
    results: dict[str, list[tuple[float, float]]] = {name: [] for name in sides}
    for seed in range(options.seeds):
        for name, own in sides.items():
            results[name].append(train(options.data, [*RECIPE, *settings, *own, f"--seed={seed}"]))

    plain = statistics.mean(seconds for seconds, _ in results["plain"])
    print("| | seconds, by seed | time saved | validation accuracy, by seed | mean |")
    print("| --- | --- | --- | --- | --- |")
    for name, runs in results.items():
        times, accuracies = zip(*runs, strict=True)
        cells = [
            name,
            ", ".join(f"{seconds:.0f}" for seconds in times),
            f"{1 - statistics.mean(times) / plain:.0%}",
            ", ".join(f"{accuracy:.1%}" for accuracy in accuracies),
            f"{statistics.mean(accuracies):.1%}",
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
