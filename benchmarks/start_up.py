"""Times a run of one step on many tiny files, which is nearly all start-up, in three layouts."""

import argparse
import io
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from PIL import Image

GRADUS = Path(__file__).resolve().parent.parent / "build/release/bin/gradus"
ONE_STEP = ["--model.name=mnist_cnn", "--optimizer.name=sgd", "--num_train_steps=1", "--steps_per_eval=0"]


def write_layouts(root: Path, count: int) -> dict[str, Path]:
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    for label in range(100):
        (root / f"photos/{label}").mkdir(parents=True)
    for i in range(count):
        (root / f"photos/{i % 100}/p{i}.png").write_bytes(picture.getvalue())
    (root / "paths.csv").write_text("".join(f"photos/{i % 100}/p{i}.png,{i % 100}\n" for i in range(count)))
    (root / "ids.csv").write_text("".join(f"p{i},{i % 100}\n" for i in range(count)))
    return {"class folders": root / "photos", "paths": root / "paths.csv", "ids": root / "ids.csv"}


def seconds(program: Path, source: Path) -> float:
    """NaN if the program refuses the data."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        done = subprocess.run(
            [program, "train", source, *ONE_STEP, f"--run_dir={folder}"], capture_output=True
        )
        return time.perf_counter() - start if done.returncode == 0 else float("nan")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark start_up", description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[50_000, 200_000])
    parser.add_argument("--baseline", type=Path, help="the program of another build, which takes turns too")
    options = parser.parse_args()
    programs = [GRADUS, *filter(None, [options.baseline])]
    print("| files | layout | seconds | the baseline's |\n| --- | --- | --- | --- |")
    for count in options.files:
        with tempfile.TemporaryDirectory() as folder:
            for name, source in write_layouts(Path(folder), count).items():
                turns = [[seconds(program, source) for program in programs] for _ in range(4)][1:]
                medians = [f"{statistics.median(side):.2f}" for side in zip(*turns, strict=True)]
                print(f"| {count:,} | {name} | {' | '.join(medians)} |", flush=True)


if __name__ == "__main__":
    main()
