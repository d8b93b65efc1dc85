"""Trains configs/cifar10_resnet20.yaml in gradus and in PyTorch, and prints their results side by side.

Each side draws its own weights, order and augmentation, so they agree only as two seeds would.
"""

import argparse
import json
import math
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor
from torch.nn import functional

import torch_models
from compare import GRADUS, HERE

RECIPE = HERE.parent / "configs/cifar10_resnet20.yaml"


def train_gradus(data: Path, epochs: int, seed: int) -> tuple[float, float]:
    """The last epoch's training loss, and the validation accuracy after it."""
    with tempfile.TemporaryDirectory() as folder:
        settings = [f"--config={RECIPE}", f"--num_epochs={epochs}", f"--seed={seed}", f"--run_dir={folder}"]
        subprocess.run([GRADUS, "train", data, *settings], check=True, stdout=subprocess.DEVNULL)
        train, evaluation = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines()[-2:])
    return train["loss"], evaluation["accuracy"]


def read_cifar(files: list[Path]) -> tuple[Tensor, Tensor]:
    content = bytearray(b"".join(file.read_bytes() for file in files))
    records = torch.frombuffer(content, dtype=torch.uint8).view(-1, 3073)
    return records[:, 1:].reshape(-1, 3, 32, 32) / 255, records[:, 0].long()


def augmented(images: Tensor) -> Tensor:
    corners = torch.randint(9, (len(images), 2)).tolist()
    padded = functional.pad(images, (4, 4, 4, 4))
    crops = torch.stack(
        [image[:, y : y + 32, x : x + 32] for image, (y, x) in zip(padded, corners, strict=True)]
    )
    return torch.where(torch.rand(len(images), 1, 1, 1) < 0.5, crops.flip(3), crops)


def train_torch(data: Path, epochs: int, seed: int) -> tuple[float, float]:
    recipe: dict[str, Any] = yaml.safe_load(RECIPE.read_text())
    figures = recipe["data"]["train_transforms"][-1]["normalize"]
    mean, deviation = (torch.tensor(figures[key]).view(3, 1, 1) for key in ("mean", "std"))
    images, labels = read_cifar(sorted(data.glob("data_batch_*.bin")))
    torch.manual_seed(seed)
    model = torch_models.build("resnet20")

    def logits(batch: Tensor) -> Any:
        return model(((batch - mean) / deviation).contiguous(memory_format=torch.channels_last))

    options = {key: recipe["optimizer"][key] for key in ("momentum", "nesterov", "weight_decay")}
    optimizer = torch.optim.SGD(model.parameters(), recipe["optimizer"]["learning_rate"], **options)
    steps = math.ceil(len(labels) / recipe["batch_size"])
    warmup = recipe["schedule"]["warmup_epochs"] * steps
    decay = max(epochs * steps - warmup, 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda n: n / warmup if n < warmup else (1 + math.cos(math.pi * (n - warmup) / decay)) / 2
    )
    for _ in range(epochs):
        total = 0.0
        for chosen in torch.randperm(len(labels)).tensor_split(
            list(range(0, len(labels), recipe["batch_size"]))[1:]
        ):
            optimizer.zero_grad()
            loss = functional.cross_entropy(logits(augmented(images[chosen])), labels[chosen])
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
            total += loss.item() * len(chosen)

    test_images, test_labels = read_cifar([data / "test_batch.bin"])
    model.eval()
    with torch.no_grad():
        guesses = torch.cat([logits(part).argmax(1) for part in torch.split(test_images, 250)])
    return total / len(labels), (guesses == test_labels).float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of CIFAR-10's binary version")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print("| | training loss, by seed | validation accuracy, by seed | mean |\n| --- | --- | --- | --- |")
    for name, train in (("gradus", train_gradus), ("PyTorch", train_torch)):
        results = [train(options.data, options.epochs, seed) for seed in range(options.seeds)]
        losses = ", ".join(f"{loss:.3f}" for loss, _ in results)
        accuracies = ", ".join(f"{accuracy:.1%}" for _, accuracy in results)
        print(
            f"| {name} | {losses} | {accuracies} | {statistics.mean(a for _, a in results):.1%} |", flush=True
        )


if __name__ == "__main__":
    main()
