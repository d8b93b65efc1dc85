"""Scores and times probe and finetune on a folder with train/ and val/. Further options are settings."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from compare import GRADUS


def train(folder: Path, run: Path, settings: list[str]) -> tuple[float, list[float]]:
    """The seconds of the whole command, and the accuracy of each validation."""
    start = time.perf_counter()
    subprocess.run(
        [GRADUS, "train", folder, f"--run_dir={run}", *settings], stdout=subprocess.DEVNULL, check=True
    )
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    return time.perf_counter() - start, [100 * line["accuracy"] for line in lines if line["kind"] == "eval"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark fine_tuning", description=__doc__)
    parser.add_argument("folder", type=Path)
    options, settings = parser.parse_known_args()
    print("| recipe | accuracy after each epoch, % | seconds |\n| --- | --- | --- |")
    total = 0.0  # Fine-tuning finds the probe's features in the cache, so its time includes the probe's.
    with tempfile.TemporaryDirectory() as scratch:
        for recipe in ("probe", "finetune"):
            seconds, scores = train(options.folder, Path(scratch, recipe), [*settings, f"--recipe={recipe}"])
            total += seconds
            print(
                f"| {recipe} | " + ", ".join(f"{score:.1f}" for score in scores) + f" | {total:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
