"""Times decoding and augmenting on one core beside torchvision on Pillow. They take turns."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision import transforms  # type: ignore[import-untyped]

LOAD_PICTURES = Path(__file__).resolve().parents[1] / "build/release/bin/load_pictures"
BATCH = 32
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
BICUBIC = transforms.InterpolationMode.BICUBIC
# Height, width, files, and passes over them in a turn.
PHOTOS = {"small": (375, 500, 32, 4), "12 megapixels": (3000, 4000, 3, 2)}
PIPELINES: dict[str, tuple[list[object], list[Callable[..., object]]]] = {
    "training": (
        [{"random_resized_crop": {"size": 224, "scale": [0.35, 1], "filter": "bicubic"}}, "flip"],
        [
            transforms.RandomResizedCrop(224, (0.35, 1), interpolation=BICUBIC),
            transforms.RandomHorizontalFlip(),
        ],
    ),
    "evaluation": (
        [{"resize": {"size": 235, "filter": "bicubic"}}, {"center_crop": 224}],
        [transforms.Resize(235, BICUBIC), transforms.CenterCrop(224)],
    ),
}


def draw_photo(path: Path, height: int, width: int, seed: int) -> None:
    """Noise at every scale, with less colour in the finer ones, which compresses about as a photo does."""
    random = np.random.default_rng(seed)
    image = Image.new("RGB", (1, 1), "grey")
    for shrink in (64, 32, 16, 8, 4, 2, 1):
        size = (height // shrink, width // shrink)
        amplitude = round(6 * shrink**0.5)
        noise = random.integers(-amplitude, amplitude + 1, (*size, 3 if shrink >= 8 else 1), np.int16)
        coarser = np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))
        image = Image.fromarray((coarser + noise).clip(0, 255).astype(np.uint8))
    image.save(path, quality=92)


def time_gradus(steps: list[object], files: list[Path], passes: int) -> float:
    steps = [*steps, {"normalize": {"mean": MEAN, "std": STD}}]
    return float(subprocess.check_output([LOAD_PICTURES, json.dumps(steps), str(passes), "-", *files]))


def time_torchvision(steps: list[Callable[..., object]], files: list[Path], passes: int) -> float:
    transform = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(MEAN, STD)])
    batch = torch.zeros(BATCH, 3, 224, 224)
    start = time.perf_counter()
    for i, path in enumerate(files * passes):
        batch[i % BATCH] = transform(Image.open(path).convert("RGB"))  # As ImageFolder does.
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--folder", type=Path, help="adds rows for the JPEG files under it")
    options = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)

    cpu = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip("\t :")
    print(f"{cpu}, one core; torchvision {version('torchvision')}, Pillow {version('pillow')}\n")
    print("| photos | KiB each | transforms | gradus, ms each | torchvision, ms each | ratio | its range |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        sets = {}
        for name, (height, width, count, passes) in PHOTOS.items():
            files = [Path(folder, f"{name}-{i}.jpg") for i in range(count)]
            for seed, path in enumerate(files):
                draw_photo(path, height, width, seed)
            sets[name] = files, passes
        if options.folder:
            sets[options.folder.name] = sorted(options.folder.rglob("*.jpg")), 1

        for name, (files, passes) in sets.items():
            kibibytes = statistics.mean(path.stat().st_size for path in files) / 1024
            for purpose, (ours, theirs) in PIPELINES.items():
                turns = [
                    (time_gradus(ours, files, passes), time_torchvision(theirs, files, passes))
                    for _ in range(options.turns)
                ]
                gradus, peer = 1000 * np.median(turns, axis=0) / (len(files) * passes)
                ratios = [b / a for a, b in turns]
                print(
                    f"| {name} | {kibibytes:,.0f} | {purpose} | {gradus:.2f} | {peer:.2f} "
                    f"| {peer / gradus:.2f} | {min(ratios):.2f} to {max(ratios):.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
