"""Cross-validates fine-tuning on a folder of photos: gradus with no setting but the weights, a PyTorch script
with the same recipe, and logistic regression on the frozen features. The first two take turns."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import timm
import torch
from PIL import Image
from torch.nn import functional

HERE = Path(__file__).resolve().parent
GRADUS = HERE.parent / "build/release/bin/gradus"


def timed(*command: object) -> tuple[float, str]:
    start = time.perf_counter()
    output = subprocess.check_output([str(part) for part in command], text=True)
    return time.perf_counter() - start, output


def draw_folds(labels: torch.Tensor, folds: int, seed: int) -> torch.Tensor:
    """Each photo's fold. Each class is dealt out evenly."""
    order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    return order[labels[order].argsort(stable=True)].argsort() % folds


def lay_out(folder: Path, photos: list[Path], held_out: torch.Tensor) -> Path:
    for i, photo in enumerate(photos):
        link = folder / ("val" if held_out[i] else "train") / photo.parent.name / f"{i}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photo.resolve())
    return folder


def regression_hits(features: torch.Tensor, labels: torch.Tensor, held_out: torch.Tensor) -> int:
    """Minimises the summed loss + |w|^2 / 2, which is scikit-learn's default."""
    head = torch.nn.Linear(features.shape[1], int(labels.max()) + 1)
    optimizer = torch.optim.LBFGS(head.parameters(), max_iter=500, line_search_fn="strong_wolfe")

    def objective() -> torch.Tensor:
        optimizer.zero_grad()
        loss = functional.cross_entropy(head(features[~held_out]), labels[~held_out], reduction="sum")
        loss += head.weight.square().sum() / 2
        torch.autograd.backward(loss)
        return loss

    optimizer.step(objective)  # type: ignore[no-untyped-call]
    return int((head(features[held_out]).argmax(1) == labels[held_out]).sum())


def int8_agreement(run: Path, pixels: torch.Tensor) -> float:
    """The share of the photos for which ONNX Runtime names the same class in int8 and in fp32."""
    timed(GRADUS, "export", run, "--precision=int8", f"--output={run}/int8.onnx")
    classes = []
    for path in (run / "export/model.onnx", run / "int8.onnx"):
        session = onnxruntime.InferenceSession(path)
        logits = [session.run(None, {"image": batch.numpy()})[0] for batch in torch.split(pixels, 16)]
        classes.append(np.concatenate(logits).argmax(1))
    return float(np.mean(classes[0] == classes[1]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark fine_tuning", description=__doc__)
    parser.add_argument("folder", type=Path, help="its JPEG files lie in folders that name their classes")
    parser.add_argument("--weights", default="timm/resnet18.a1_in1k")
    parser.add_argument("--folds", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    photos = sorted(options.folder.rglob("*.jpg"))
    classes = sorted({photo.parent.name for photo in photos})
    labels = torch.tensor([classes.index(photo.parent.name) for photo in photos])
    body = timm.create_model(f"hf-hub:{options.weights}", pretrained=True, num_classes=0).eval()
    config = timm.data.resolve_model_data_config(body)  # type: ignore[attr-defined, no-untyped-call]
    *to_pixels, normalize = timm.data.create_transform(**config).transforms  # type: ignore[attr-defined]
    pixels = []
    for photo in photos:
        image = Image.open(photo).convert("RGB")
        for step in to_pixels:
            image = step(image)
        pixels.append(torch.as_tensor(image))
    images = torch.stack(pixels)
    with torch.no_grad():
        features = torch.cat([body(normalize(batch)) for batch in torch.split(images, 16)])

    print(
        "| seed | gradus, % | PyTorch, % | regression, % | gradus, s | PyTorch, s | ratio | int8 agrees, % |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    rows = []
    for seed in range(options.seeds):
        folds = draw_folds(labels, options.folds, seed)
        hits, seconds, agreement = np.zeros(3), np.zeros(2), 0.0
        for fold in range(options.folds):
            held_out = folds == fold
            with tempfile.TemporaryDirectory() as scratch:
                data, run = lay_out(Path(scratch, "data"), photos, held_out), Path(scratch, "run")
                settings = [f"--model.weights={options.weights}", f"--seed={seed}", f"--run_dir={run}"]
                our_time, _ = timed(GRADUS, "train", data, *settings)
                ours = json.loads((run / "metrics.jsonl").read_text().splitlines()[-1])["accuracy"]
                their_time, output = timed(sys.executable, HERE / "torch_fine_tuning.py", run / "config.yaml")
                theirs = float(output.split()[-1])
                if fold == 0:
                    agreement = int8_agreement(run, images)
            count = int(held_out.sum())
            hits += [ours * count, theirs * count, regression_hits(features, labels, held_out)]
            seconds += [our_time, their_time]
            print(f"seed {seed}, fold {fold}: {ours:.3f}, {theirs:.3f}", file=sys.stderr)
        ratio = seconds[0] / seconds[1]
        rows.append([*100 * hits / len(photos), *seconds / options.folds, ratio, 100 * agreement])
        print(f"| {seed} | " + " | ".join(f"{figure:.2f}" for figure in rows[-1]) + " |", flush=True)
    print(
        "| mean | "
        + " | ".join(f"{statistics.mean(column):.2f}" for column in zip(*rows, strict=True))
        + " |"
    )


if __name__ == "__main__":
    main()
