"""The default run on pairs of photos side by side, each of which has the labels of its two halves."""

import argparse
import json
import random
import subprocess
import tempfile
from pathlib import Path

from PIL import Image, ImageOps

GRADUS = Path(__file__).resolve().parent.parent / "build/release/bin/gradus"
SIDE = 224


def write_pairs(photos: Path, folder: Path) -> Path:
    """Each photo is in two pairs of its own split."""
    rows = ["file,labels,split"]
    for split in ("train", "val"):
        files = sorted((photos / split).glob("*/*"))
        random.Random(0).shuffle(files)
        for i, pair in enumerate(zip(files, files[1:] + files[:1], strict=True)):
            both = Image.new("RGB", (2 * SIDE, SIDE))
            for place, file in enumerate(pair):
                both.paste(ImageOps.fit(Image.open(file), (SIDE, SIDE)), (place * SIDE, 0))
            both.save(folder / f"{split}-{i}.jpg", quality=92)
            rows.append(f"{split}-{i}.jpg,{'|'.join(file.parent.name for file in pair)},{split}")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder / "labels.csv"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark several_labels", description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder with train/CLASS/ and val/CLASS/")
    with tempfile.TemporaryDirectory() as folder:
        table = write_pairs(parser.parse_args().photos, Path(folder))
        command: list[str | Path] = [GRADUS, "train", table, "--task=multi_label", f"--run_dir={folder}/run"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        scores = json.loads(Path(folder, "run/metrics.jsonl").read_text())
    print(
        f"mean average precision: {scores['mean_average_precision']:.3f}, accuracy: {scores['accuracy']:.2f}"
    )
    print("F1:", ", ".join(f"{one['name']} {one['f1']:.2f}" for one in scores["classes"]))


if __name__ == "__main__":
    main()
