"""Fine-tunes in PyTorch with the recipe in a run's config.yaml, and prints the accuracy after each epoch.

usage: torch_fine_tuning.py CONFIG
"""

import math
import sys
from pathlib import Path

import timm
import torch
import yaml
from torch.nn import functional
from torch.utils.data import DataLoader
from torchvision import datasets, transforms  # type: ignore[import-untyped]


def main() -> None:
    config = yaml.safe_load(Path(sys.argv[1]).read_text())
    data, settings = config["data"], config["optimizer"]
    torch.manual_seed(config["seed"])

    crop, _, normalize = data["train_transforms"]
    crop, resize = crop["random_resized_crop"], data["val_transforms"][0]["resize"]
    blend = transforms.InterpolationMode(crop["filter"])
    steps = {
        "train": [
            transforms.RandomResizedCrop(crop["size"], crop["scale"], interpolation=blend),
            transforms.RandomHorizontalFlip(),
        ],
        "val": [transforms.Resize(resize["size"], blend), transforms.CenterCrop(crop["size"])],
    }
    ending = [transforms.ToTensor(), transforms.Normalize(**normalize["normalize"])]
    training, validation = (
        DataLoader(
            datasets.ImageFolder(Path(data["source"], split), transforms.Compose(steps[split] + ending)),
            config["batch_size"],
            shuffle=split == "train",
            num_workers=1,
            persistent_workers=True,
        )
        for split in steps
    )

    name, classes = config["model"]["weights"], config["model"]["num_classes"]
    model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=classes)
    head = list(model.get_classifier().parameters())  # type: ignore[operator]
    for parameter in head:
        torch.nn.init.zeros_(parameter)
    model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    rate = settings["learning_rate"]
    body = [parameter for parameter in model.parameters() if all(parameter is not other for other in head)]
    groups = [{"params": body, "lr": rate}, {"params": head, "lr": rate * settings["classifier_factor"]}]
    optimizer = torch.optim.AdamW(groups, weight_decay=settings["weight_decay"], fused=True)
    warmup, total = config["schedule"]["warmup_epochs"] * len(training), config["num_epochs"] * len(training)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda k: k / warmup if k < warmup else (1 + math.cos(math.pi * (k - warmup) / (total - warmup))) / 2,
    )

    for _ in range(config["num_epochs"]):
        model.train(not config["model"]["freeze_statistics"])
        for images, labels in training:
            optimizer.zero_grad()
            logits = model(images.contiguous(memory_format=torch.channels_last))
            torch.autograd.backward(functional.cross_entropy(logits, labels))
            optimizer.step()
            schedule.step()
        model.eval()
        with torch.inference_mode():
            hits = torch.cat(
                [
                    model(images.contiguous(memory_format=torch.channels_last)).argmax(1) == labels
                    for images, labels in validation
                ]
            )
        print(hits.float().mean().item(), flush=True)


if __name__ == "__main__":
    main()
