"""Times `gradus train FOLDER` beside a PyTorch script, from an empty cache and again with more photos."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from compare import GRADUS, HERE

ADDED = 20


def timed(command: list[str], **variables: str) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.check_output(command, text=True, env=os.environ | variables)
    return time.perf_counter() - start, output


def take_turn(folder: Path, script: Path) -> list[float]:
    """The two accuracies, and the seconds of the script, of gradus, and of gradus after photos were added."""
    from huggingface_hub.constants import HF_HUB_CACHE

    their_time, their_output = timed([sys.executable, str(script), str(folder)])
    with tempfile.TemporaryDirectory() as scratch:
        data = shutil.copytree(folder, Path(scratch, "data"))

        def train(run: str) -> float:
            command = [GRADUS, "train", str(data), f"--run_dir={scratch}/{run}"]
            return timed(command, XDG_CACHE_HOME=scratch, HF_HUB_CACHE=HF_HUB_CACHE)[0]

        first = train("first")
        accuracy = json.loads(Path(scratch, "first/metrics.jsonl").read_text())["accuracy"]
        pictures = sorted(data.glob("train/*/*"))
        for picture in pictures[:: len(pictures) // ADDED][
            :ADDED
        ]:  # A byte more makes a file new to the cache.
            picture.with_stem(picture.stem + "-new").write_bytes(picture.read_bytes() + b"\0")
        return [100 * float(their_output.split()[-1]), 100 * accuracy, their_time, first, train("second")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark probe", description=__doc__)
    parser.add_argument(
        "folders", type=Path, nargs="+", help="each has train/ and val/, with a folder for each class"
    )
    parser.add_argument("--script", type=Path, default=HERE / "torch_probe.py", help="it prints its accuracy")
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    timed(
        [GRADUS, "bench", "--recipe=probe", "--batch_size=1", "--seconds=0"]
    )  # Downloads the weights for both.
    print(f"| | script, % | gradus, % | script, s | gradus, s | ratio | with {ADDED} more photos, s |")
    print("| --- " * 7 + "|")
    for folder in options.folders:
        turns = [take_turn(folder, options.script) for _ in range(options.turns)]
        *metrics, again = [statistics.median(column) for column in zip(*turns, strict=True)]
        cells = " | ".join(f"{metric:.1f}" for metric in metrics)
        print(f"| {folder.name} | {cells} | {metrics[3] / metrics[2]:.2f} | {again:.1f} |", flush=True)


if __name__ == "__main__":
    main()
