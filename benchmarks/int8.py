"""Exports runs in int8, and compares each file with fp32 in ONNX Runtime: answers, size and latency."""

import argparse
import random
import re
import runpy
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]

from compare import GRADUS, HERE


def latency(path: Path) -> float:
    """The median for one image, in ms."""
    options = onnxruntime.SessionOptions()
    session = onnxruntime.InferenceSession(path, options)
    image = np.random.default_rng(0).random((1, *session.get_inputs()[0].shape[1:]), np.float32)
    times = []
    for _ in range(40):
        start = time.perf_counter()
        session.run(["logits"], {"image": image})
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def answers(path: Path, photos: list[Path], scratch: str) -> np.ndarray:
    """By the script in the manual."""
    script = Path(scratch, "classify.py")
    script.write_text(
        re.findall(r"```python\n(.*?)```", (HERE.parent / "docs/deploying.md").read_text(), re.S)[0]
    )
    classify, session = runpy.run_path(str(script))["classify"], onnxruntime.InferenceSession(path)
    return np.array([np.argmax(list(classify(session, photo).values())) for photo in photos])


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark int8", description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG files that the runs have not seen")
    parser.add_argument("runs", type=Path, nargs="+", help="run folders")
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    photos = sorted(options.photos.rglob("*.jpg"))
    photos = random.Random(0).sample(photos, min(options.count, len(photos)))
    print(
        "| | work in int8, % | as printed, % | on unseen photos, % | size | fp32, ms | int8, ms | export, s |"
    )
    print("| --- " * 8 + "|")
    for run in options.runs:
        with tempfile.TemporaryDirectory() as scratch:
            full, small = run / "export/model.onnx", Path(scratch, "int8.onnx")
            start = time.perf_counter()
            command = [str(GRADUS), "export", str(run), "--precision=int8", f"--output={small}"]
            printed = subprocess.check_output(command, text=True)
            seconds = time.perf_counter() - start
            work, claimed = re.findall(r"([\d.]+)%", printed)[:2]
            agreement = 100 * np.mean(answers(full, photos, scratch) == answers(small, photos, scratch))
            size = small.stat().st_size / full.stat().st_size
            times = f"{latency(full):.1f} | {latency(small):.1f} | {seconds:.0f}"
            print(
                f"| {run.name} | {work} | {float(claimed):.1f} | {agreement:.1f} | {size:.2f} | {times} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
