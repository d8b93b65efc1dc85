"""The probe as a PyTorch user would write it: timm's DINOv2 features, and scikit-learn's regression.

usage: torch_probe.py FOLDER
Trains on the folder's train/, and prints the accuracy on its val/.
"""

import sys
from pathlib import Path

import timm
import torch
from sklearn.linear_model import LogisticRegression  # type: ignore[import-untyped]
from sklearn.preprocessing import StandardScaler  # type: ignore[import-untyped]
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder  # type: ignore[import-untyped]


def main() -> None:
    network = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=224).eval()
    transform = timm.data.create_transform(224, crop_pct=224 / 236.5, interpolation="bicubic")  # type: ignore[attr-defined]
    features, labels = {}, {}
    for split in ("train", "val"):
        pictures = ImageFolder(Path(sys.argv[1], split), transform)
        with torch.inference_mode():
            batches = (network.forward_features(images) for images, _ in DataLoader(pictures, 8))  # type: ignore[operator]
            features[split] = torch.cat([torch.hstack([x[:, 0], x[:, 1:].mean(1)]) for x in batches]).numpy()
        labels[split] = pictures.targets
    scaler = StandardScaler().fit(features["train"])
    regression = LogisticRegression(C=0.03, max_iter=500).fit(
        scaler.transform(features["train"]), labels["train"]
    )
    print(regression.score(scaler.transform(features["val"]), labels["val"]))


if __name__ == "__main__":
    main()
