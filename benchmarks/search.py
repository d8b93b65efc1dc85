"""Searches on CIFAR-10 with the recipe of configs/, and measures what the searches find.

weights  short searches for latency, at three weights of the cost
target   the whole search for a budget of FLOPs; then its result against a network that is narrowed evenly to
         the same cost, both trained from scratch
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parent.parent
RECIPE = ROOT / "configs/search_cifar10.yaml"
SHORT = ["--num_epochs=8", "--search={warmup_epochs: 3, temperature_decay: 0.6}", "--steps_per_eval=0"]

Widths = dict[str, int]


def gradus(command: str, *arguments: object) -> str:
    words = [ROOT / "build/release/bin/gradus", command, f"--config={RECIPE}", *arguments]
    return subprocess.check_output([str(word) for word in words], text=True)


def numbers(pattern: str, text: str) -> list[float]:
    (match,) = re.finditer(pattern, text)
    return [float(group.replace(",", "")) for group in match.groups()]


def megaflops(widths: Widths) -> float:
    return (
        numbers(r"FLOPs: ([\d,]+)", gradus("models", f"--model.architecture={json.dumps(widths)}"))[0] / 1e6
    )


def narrowed_like(found: Widths) -> Widths:
    """The widest network, with every width times the factor that comes closest to the cost of `found`."""
    lines = [line.split() for line in gradus("models").splitlines()]
    widest = {words[0].split(".")[0]: int(words[-3]) for words in lines if words[1:3] == ["batch", "norm"]}
    candidates = [{name: round(widest[name] * percent / 100) for name in found} for percent in range(20, 101)]
    cost = megaflops(found)
    return min(candidates, key=lambda widths: abs(megaflops(widths) - cost))


def compare_weights(data: Path, folder: Path, weights: list[float]) -> None:
    print(
        "| cost weight | ms by the table | ms when timed | error | MFLOPs |\n| --- | --- | --- | --- | --- |"
    )
    for weight in weights:
        run = folder / f"weight-{weight}"
        output = gradus(
            "search",
            data,
            *SHORT,
            "--search.cost=latency",
            f"--search.cost_weight={weight}",
            f"--run_dir={run}",
        )
        table, timed = numbers(r"(\S+) ms by the table, and (\S+) ms", output)
        cost = megaflops(yaml.safe_load((run / "architecture.yaml").read_text()))
        print(f"| {weight} | {table:.3f} | {timed:.3f} | {table / timed - 1:+.1%} | {cost:.1f} |", flush=True)


def compare_with_even_widths(data: Path, folder: Path, options: argparse.Namespace) -> None:
    start = time.perf_counter()
    output = gradus("search", data, f"--search.target={options.target}", f"--run_dir={folder / 'target'}")
    print(*(line for line in output.splitlines() if line.startswith(("cost:", "fitted:"))), sep="\n")
    print(f"The search took {time.perf_counter() - start:.0f} s.\n")
    found = yaml.safe_load((folder / "target/architecture.yaml").read_text())
    print("| network | widths | MFLOPs | accuracy, by seed | mean |\n| --- | --- | --- | --- | --- |")
    for name, widths in {"found": found, "even": narrowed_like(found)}.items():
        accuracies = []
        for seed in range(options.seeds):
            run = folder / f"{name}-{seed}"
            settings = [
                f"--model.architecture={json.dumps(widths)}",
                f"--num_epochs={options.epochs}",
                f"--seed={seed}",
                "--optimizer.name=sgd",
            ]
            gradus("train", data, *settings, f"--run_dir={run}")
            accuracies.append(json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])["accuracy"])
        cells = [name, " ".join(map(str, widths.values())), f"{megaflops(widths):.1f}"]
        cells += [
            ", ".join(f"{accuracy:.1%}" for accuracy in accuracies),
            f"{statistics.mean(accuracies):.1%}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./run benchmark search", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path, help="a folder with CIFAR-10, or with a part of it")
    parser.add_argument("--only", choices=["weights", "target"])
    parser.add_argument("--weights", type=float, nargs="+", default=[0.1, 1, 10], help="for a millisecond")
    parser.add_argument("--target", default="20MFLOP")
    parser.add_argument("--epochs", type=int, default=10, help="of each training from scratch")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder for the runs, which are otherwise removed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if options.only != "target":
            compare_weights(options.data, folder, options.weights)
        if options.only != "weights":
            compare_with_even_widths(options.data, folder, options)


if __name__ == "__main__":
    main()
