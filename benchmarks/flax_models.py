"""gradus's small models in Flax."""

import flax.linen as nn
from jax import Array


class MnistCnn(nn.Module):
    @nn.compact
    def __call__(self, x: Array) -> Array:
        for name, channels in (("conv1", 32), ("conv2", 64)):
            x = nn.relu(nn.Conv(channels, (3, 3), name=name)(x))
            x = nn.avg_pool(x, (2, 2), (2, 2))  # type: ignore[no-untyped-call]
        x = nn.relu(nn.Dense(256, name="fc1")(x.reshape(len(x), -1)))
        return nn.Dense(10, name="fc2")(x)


class CifarResNet(nn.Module):
    depth: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        def conv_norm(x: Array, channels: int, kernel: int, stride: int = 1) -> Array:
            x = nn.Conv(channels, (kernel, kernel), stride, padding=kernel // 2, use_bias=False)(x)
            normalized: Array = nn.BatchNorm(use_running_average=False, momentum=0.9)(x)
            return normalized

        x = nn.relu(conv_norm(x, 16, 3))
        for channels in (16, 32, 64):
            for _ in range(self.depth // 6):
                stride = channels // x.shape[-1]
                y = conv_norm(nn.relu(conv_norm(x, channels, 3, stride)), channels, 3)
                x = nn.relu(y + (x if stride == 1 else conv_norm(x, channels, 1, stride)))
        return nn.Dense(10)(x.mean((1, 2)))


def build(name: str) -> nn.Module:
    return MnistCnn() if name == "mnist_cnn" else CifarResNet(int(name.removeprefix("resnet")))
