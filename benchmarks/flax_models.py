"""gradus's small models and timm's ResNets in Flax."""

from typing import Any

import flax.linen as nn
from jax import Array


class MnistCnn(nn.Module):
    dtype: Any = None

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for name, channels in (("conv1", 32), ("conv2", 64)):
            x = nn.relu(nn.Conv(channels, (3, 3), dtype=self.dtype, name=name)(x))
            x = nn.avg_pool(x, (2, 2), (2, 2))  # type: ignore[no-untyped-call]
        x = nn.relu(nn.Dense(256, dtype=self.dtype, name="fc1")(x.reshape(len(x), -1)))
        return nn.Dense(10, dtype=self.dtype, name="fc2")(x)


class ResNet(nn.Module):
    dtype: Any
    blocks: tuple[int, ...]  # Three stages for CIFAR, and four for ImageNet.
    has_bottlenecks: bool = False

    @nn.compact
    def __call__(self, x: Array) -> Array:
        def conv_norm(x: Array, channels: int, kernel: int, stride: int = 1) -> Array:
            size = (kernel, kernel)
            x = nn.Conv(channels, size, stride, padding=kernel // 2, use_bias=False, dtype=self.dtype)(x)
            normalized: Array = nn.BatchNorm(use_running_average=False, momentum=0.9, dtype=self.dtype)(x)
            return normalized

        def branch(x: Array, channels: int, stride: int) -> Array:
            if not self.has_bottlenecks:
                return conv_norm(nn.relu(conv_norm(x, channels, 3, stride)), channels, 3)
            x = nn.relu(conv_norm(nn.relu(conv_norm(x, channels, 1)), channels, 3, stride))
            return conv_norm(x, 4 * channels, 1)

        is_small = len(self.blocks) == 3
        x = nn.relu(conv_norm(x, 16, 3) if is_small else conv_norm(x, 64, 7, 2))
        if not is_small:
            x = nn.max_pool(x, (3, 3), (2, 2), [(1, 1), (1, 1)])  # type: ignore[no-untyped-call]
        width = x.shape[-1]
        for stage, count in enumerate(self.blocks):
            for block in range(count):
                stride = 2 if stage > 0 and block == 0 else 1
                y = branch(x, width << stage, stride)
                x = nn.relu(y + (x if x.shape == y.shape else conv_norm(x, y.shape[-1], 1, stride)))
        return nn.Dense(10 if is_small else 1000, dtype=self.dtype)(x.mean((1, 2)))


def build(name: str, dtype: Any) -> nn.Module:
    blocks = {"resnet20": (3, 3, 3), "resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}
    return MnistCnn(dtype) if name == "mnist_cnn" else ResNet(dtype, blocks[name], name == "resnet50")
