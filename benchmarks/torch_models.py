"""gradus's models in PyTorch, with the same tensor names and initial distributions."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional


class MnistCnn(nn.Module):
    def __init__(self, classes: int = 10, side: int = 28) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(1, 32, 3, padding=1)
        self.conv2 = nn.Conv2d(32, 64, 3, padding=1)
        self.fc1 = nn.Linear((side // 4) ** 2 * 64, 256)
        self.fc2 = nn.Linear(256, classes)
        for layer in (self.conv1, self.conv2, self.fc1, self.fc2):
            scale = layer.weight[0].numel() ** -0.5 / 0.8796
            nn.init.trunc_normal_(layer.weight, std=scale, a=-2 * scale, b=2 * scale)
            nn.init.zeros_(layer.get_parameter("bias"))

    def forward(self, x: Tensor) -> Tensor:
        for conv in (self.conv1, self.conv2):
            x = functional.avg_pool2d(conv(x).relu_(), 2)
        logits: Tensor = self.fc2(self.fc1(x.permute(0, 2, 3, 1).flatten(1)).relu_())
        return logits


def conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return layer


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = conv(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = conv(outputs, outputs, 3), nn.BatchNorm2d(outputs)
        nn.init.zeros_(self.bn2.weight)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend([conv(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)])

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return y.add_(self.downsample(x)).relu_()


class CifarResNet(nn.Module):
    def __init__(self, depth: int = 20, classes: int = 10) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(3, 16, 3), nn.BatchNorm2d(16)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(*(BasicBlock(width if block else inputs, width) for block in range(depth // 6)))
            for inputs, width in ((16, 16), (16, 32), (32, 64))
        )
        self.fc = nn.Linear(64, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.layer3(self.layer2(self.layer1(self.bn1(self.conv1(x)).relu_())))
        logits: Tensor = self.fc(torch.flatten(functional.adaptive_avg_pool2d(x, 1), 1))
        return logits


class AirbenchLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int, pools: bool) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        nn.init.dirac_(self.conv.weight[:inputs])
        self.pool = nn.MaxPool2d(2) if pools else nn.Identity()
        self.bn = nn.BatchNorm2d(outputs, momentum=0.4)

    def forward(self, x: Tensor) -> Tensor:
        return functional.gelu(self.bn(self.pool(self.conv(x))))


class Airbench(nn.Module):
    def __init__(self, classes: int = 10) -> None:
        super().__init__()
        self.whiten = nn.Conv2d(3, 24, 2)
        self.whiten.weight.requires_grad_(False)
        for number, widths in enumerate(itertools.pairwise([24, 64, 64, 256, 256, 256, 256]), 1):
            self.add_module(f"layer{number}", AirbenchLayer(*widths, pools=number % 2 == 1))
        self.fc = nn.Linear(256, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.gelu(self.whiten(x))
        for number in range(1, 7):
            x = self.get_submodule(f"layer{number}")(x)
        logits: Tensor = self.fc(functional.adaptive_max_pool2d(x, 1).flatten(1))
        return logits


def build(name: str) -> nn.Module:
    if name == "airbench":
        return Airbench()
    if name == "mnist_cnn":
        return MnistCnn()
    if name in ("resnet20", "resnet32", "resnet44", "resnet56"):
        return CifarResNet(int(name.removeprefix("resnet")))
    import timm  # Only here: it takes seconds, and memory.

    return timm.create_model(name)
