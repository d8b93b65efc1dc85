"""Scores the probe's defaults beside other choices. train/ and val/ take turns as the validation."""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

from compare import GRADUS

NORMALIZE = "{normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}"
CENTRE = f"[{{resize: {{size: 236, filter: bicubic}}}}, {{center_crop: 224}}, {NORMALIZE}]"
MIRRORED = "224 pixels, mirror images train too"
AT_224 = "--model.input_size=224"
CHOICES = {
    "the default": [],
    **{f"{side} pixels": [f"--model.input_size={side}"] for side in (112, 168, 224, 280)},
    "224 pixels, the patches' mean too": [AT_224, "--model.pooling=token_and_mean"],
    "224 pixels, the central square": [AT_224, f"--data.val_transforms={CENTRE}"],
    MIRRORED: [AT_224],
}


def lay_out(folder: Path, train: Path, validation: Path, is_mirrored: bool) -> Path:
    shutil.copytree(train, folder / "train")
    shutil.copytree(validation, folder / "val")
    for picture in list(folder.glob("train/*/*")) if is_mirrored else []:
        ImageOps.mirror(Image.open(picture).convert("RGB")).save(f"{picture}.png")
    return folder


def score(folder: Path, choice: str, settings: list[str]) -> tuple[float, float]:
    """The accuracy and the loss over all pictures."""
    results = []
    for train, validation in (("train", "val"), ("val", "train")):
        with tempfile.TemporaryDirectory() as scratch:
            data = lay_out(Path(scratch, "data"), folder / train, folder / validation, choice == MIRRORED)
            command = [GRADUS, "train", str(data), f"--run_dir={scratch}/run", *CHOICES[choice], *settings]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            results.append(json.loads(Path(scratch, "run/metrics.jsonl").read_text()))
    examples = sum(result["examples"] for result in results)
    accuracy, loss = (
        sum(result[key] * result["examples"] for result in results) / examples for key in ("accuracy", "loss")
    )
    return accuracy, loss


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark probe_defaults", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    options, settings = parser.parse_known_args()
    print("| accuracy, % (loss) | " + " | ".join(folder.name for folder in options.folders) + " | mean |")
    print("| --- " * (len(options.folders) + 2) + "|")
    for choice in CHOICES:
        scores = [score(folder, choice, settings) for folder in options.folders]
        scores.append(
            (sum(one[0] for one in scores) / len(scores), sum(one[1] for one in scores) / len(scores))
        )
        print(
            f"| {choice} | "
            + " | ".join(f"{100 * accuracy:.1f} ({loss:.2f})" for accuracy, loss in scores)
            + " |",
            flush=True,
        )


if __name__ == "__main__":
    main()
