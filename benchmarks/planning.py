"""Times how long a run takes to plan its memory, for every listed model at its own input size.

Each model is given a limit of 200 MiB. If that is refused, it is given what the refusal asks for, which is
the hardest case: the plan must then recompute as much as it can.
"""

import argparse
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

GRADUS = Path(__file__).resolve().parent.parent / "build/release/bin/gradus"


def plan(arguments: list[str], mebibytes: int) -> tuple[float, float, int | None]:
    """The seconds and the peak in MiB up to the summary or a refusal, and the MiB that this asks for."""
    with tempfile.TemporaryDirectory() as folder:
        command = [str(GRADUS), "train", *arguments, f"--memory_limit={mebibytes}MiB", f"--run_dir={folder}"]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert process.stdout is not None
        line = next(line for line in process.stdout if line.startswith(("memory:", "error:")))
        seconds = time.perf_counter() - start
        os.kill(process.pid, 9)
        peak = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
    needed = re.search(r"\(([\d,]+) MiB\) are needed", line)
    return seconds, peak, int(needed[1].replace(",", "")) if needed else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="", help="a regular expression")
    parser.add_argument("--batch", type=int, default=8)
    options = parser.parse_args()
    listed = subprocess.run([GRADUS, "models"], capture_output=True, text=True, check=True).stdout
    for name, side in re.findall(r"^(\S+) +[\d,]+ +(\d+) x", listed, re.MULTILINE):
        if not re.search(options.models, name):
            continue
        arguments = [f"--model.name={name}", f"--model.input_size={side}", f"--batch_size={options.batch}"]
        cells: list[str] = []
        limit: int | None = 200
        while limit is not None and len(cells) < 4:
            seconds, peak, needed = plan(arguments, limit)
            cells.append(
                f"{limit:5} MiB: {'refused' if needed else 'planned'} in {seconds:4.1f} s, peak {peak:4.0f}"
            )
            limit = needed and needed + 2
        print(f"{name:35}", " | ".join(cells), flush=True)


if __name__ == "__main__":
    main()
