"""Kills a run by SIGKILL at random moments, and checks that it ends byte for byte as an unbroken one does."""

import argparse
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# No period divides another, so checkpoints fall inside updates and between two log lines.
SETTINGS = [
    "--run_dir=run",
    "--model={name: resnet20, dropout: 0.2}",
    "--data.train_transforms=[{resize: 12}, {pad: 2}, {random_crop: 12}, flip]",
    "--optimizer={name: adamw, learning_rate: 0.003, weight_decay: 0.05, clip_norm: 1}",
    "--schedule={name: warmup_cosine, warmup_epochs: 1}",
    "--ema.decay=0.99",
    "--batch_size=32",
    "--gradient_accumulation_steps=3",
    "--log_every_steps=2",
    "--checkpoint.every_steps=5",
]


def kill_once(command: list[str], folder: Path, step: int | None, delay: float) -> None:
    """Kills the run so long after it reports that step, or after its start."""
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        if step is not None:
            for line in process.stdout:
                if line.startswith("train steps: ") and int(line.split()[2].rstrip(",")) >= step:
                    break
        time.sleep(delay)
        process.kill()
    if process.returncode != -signal.SIGKILL:
        sys.exit(f"the run ended by itself, with status {process.returncode}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32))
    options = parser.parse_args()
    command = [str(options.program.resolve()), "train", *SETTINGS, f"--num_train_steps={options.steps}"]
    chance = random.Random(options.seed)
    print(f"seed {options.seed}", flush=True)

    with tempfile.TemporaryDirectory() as unbroken, tempfile.TemporaryDirectory() as broken:
        start = time.monotonic()
        subprocess.run(command, cwd=unbroken, stdout=subprocess.DEVNULL, check=True)
        step_seconds = (time.monotonic() - start) / options.steps

        inside_a_write = 0
        for step in sorted(chance.randrange(options.steps * 4 // 5) for _ in range(options.kills)):
            if chance.random() < 0.2:  # While it starts, and takes up its checkpoint and its logs.
                kill_once(command, Path(broken), None, chance.uniform(0, 30 * step_seconds))
            else:
                kill_once(command, Path(broken), step, chance.uniform(0, 5 * step_seconds))
            inside_a_write += any(Path(broken).rglob(".*.partial"))
        subprocess.run(command, cwd=broken, stdout=subprocess.DEVNULL, check=True)

        last = f"checkpoints/step-{options.steps:08}.safetensors"
        for name in ("export/model.safetensors", "metrics.jsonl", last):
            if Path(broken, "run", name).read_bytes() != Path(unbroken, "run", name).read_bytes():
                sys.exit(f"{name} differs from the unbroken run's")
    print(f"{options.kills} kills, {inside_a_write} of which found a file half written")
    print("the weights, the last checkpoint and metrics.jsonl equal the unbroken run's")


if __name__ == "__main__":
    main()
