"""Times `gradus serve` beside FastAPI with Pillow and ONNX Runtime, under wrk on loopback."""

import argparse
import contextlib
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from compare import GRADUS, HERE

CORES = len(os.sched_getaffinity(0))
WRK = Path(sys.executable).with_name("wrk")
SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "image/jpeg"
wrk.body = io.open(os.getenv("PHOTO"), "rb"):read("*a")
function done(summary, latency)
  local errors = summary.errors
  print(string.format("figures %f %f %d", 1e6 * summary.requests / summary.duration,
    latency:percentile(50) / 1000, errors.status + errors.read + errors.timeout))
end
"""


@contextlib.contextmanager
def serving(command: list[str], photo: Path, **variables: str) -> Iterator[tuple[str, str]]:
    """Gives the URL, and the label that it answers for the photo."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/predict"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    started = [*command, f"--port={port}"]
    with subprocess.Popen(started, env=os.environ | variables, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(OSError):
                    label = json.load(direct.open(url, photo.read_bytes()))["label"]
                    break
                time.sleep(0.1)
            else:
                raise SystemExit(f"{command} did not start")
            yield url, label
        finally:
            process.terminate()


def load(url: str, photo: Path, clients: int, seconds: int) -> tuple[float, float]:
    """The requests a second, and the median latency in ms."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        print(SCRIPT, file=script, flush=True)
        command = [str(WRK), "-t1", f"-c{clients}", f"-d{seconds}s", "--timeout=30s", "-s", script.name, url]
        output = subprocess.check_output(command, text=True, env=os.environ | {"PHOTO": str(photo)})
    rate, latency, errors = map(float, re.findall(r"figures (.*)", output)[0].split())
    if errors:
        raise SystemExit(output)
    return rate, latency


def measure(command: list[str], photo: Path, seconds: int, **variables: str) -> tuple[float, float, str]:
    with serving(command, photo, **variables) as (url, label):
        time.sleep(1)  # For all workers to be ready.
        load(url, photo, 1, 1)
        latency = load(url, photo, 1, max(1, seconds // 3))[1]
        return load(url, photo, 8 * CORES, seconds)[0], latency, label


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark serving", description=__doc__)
    parser.add_argument("photo", type=Path, help="a JPEG file")
    parser.add_argument("runs", type=Path, nargs="+", help="run folders")
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    uvicorn = [
        sys.executable,
        "-m",
        "uvicorn",
        "fastapi_server:app",
        f"--app-dir={HERE}",
        "--log-level=error",
    ]
    names = ["gradus", "one worker", "a worker a core"]
    print(
        "| |",
        " | ".join(f"{name}, {unit}" for unit in ("1/s", "ms") for name in names),
        "| throughput | latency |",
    )
    print("| --- " * 9 + "|")
    for run in options.runs:
        model, asked = str(run / "export/model.onnx"), (options.photo, options.seconds)
        turns = [
            [
                measure([str(GRADUS), "serve", str(run)], *asked),
                measure(uvicorn, *asked, MODEL=model, THREADS=str(CORES)),
                measure([*uvicorn, f"--workers={CORES}"], *asked, MODEL=model, THREADS="1"),
            ]
            for _ in range(options.turns)
        ]
        if len({label for turn in turns for _, _, label in turn}) > 1:
            raise SystemExit(f"the servers disagree: {turns}")
        rates = [statistics.median(turn[server][0] for turn in turns) for server in range(3)]
        times = [statistics.median(turn[server][1] for turn in turns) for server in range(3)]
        cells = " | ".join(f"{figure:.1f}" for figure in rates + times)
        print(
            f"| {run.name} | {cells} | {rates[0] / max(rates[1:]):.2f} | {times[0] / min(times[1:]):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
