"""gradus's small models and timm's ResNets and ViT in Flax, and their training step."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import optax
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


class VitSmall(nn.Module):
    dtype: Any

    @nn.compact
    def __call__(self, x: Array) -> Array:
        width, heads, patch = 384, 6, (16, 16)
        x = nn.Conv(width, patch, patch, dtype=self.dtype)(x).reshape(len(x), -1, width)
        token = self.param("cls_token", nn.initializers.zeros, (1, 1, width)).astype(self.dtype)
        x = jax.numpy.concatenate([token.repeat(len(x), 0), x], 1)
        x += self.param("pos_embed", nn.initializers.normal(0.02), (1, *x.shape[1:])).astype(self.dtype)
        for _ in range(12):
            x += nn.MultiHeadDotProductAttention(heads, dtype=self.dtype)(nn.LayerNorm(dtype=self.dtype)(x))
            hidden = nn.Dense(4 * width, dtype=self.dtype)(nn.LayerNorm(dtype=self.dtype)(x))
            x += nn.Dense(width, dtype=self.dtype)(nn.gelu(hidden, approximate=False))
        return nn.Dense(1000, dtype=self.dtype)(nn.LayerNorm(dtype=self.dtype)(x)[:, 0])


def build(name: str, dtype: Any) -> nn.Module:
    if name == "vit_small_patch16_224":
        return VitSmall(dtype)
    blocks = {"resnet20": (3, 3, 3), "resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3)}
    return MnistCnn(dtype) if name == "mnist_cnn" else ResNet(dtype, blocks[name], name == "resnet50")


def training(name: str, precision: str) -> tuple[Callable[[Array], Any], Any]:
    """Returns what makes a state from a batch of images, and the jitted step from a state and a batch."""
    model = build(name, "bfloat16" if precision == "bf16" else "float32")
    optimizer = optax.sgd(0.01, 0.9)

    def start(images: Array) -> Any:
        others = dict(model.init(jax.random.key(0), images))
        parameters = others.pop("params")
        return parameters, others, optimizer.init(parameters)

    def update(state: Any, images: Array, labels: Array) -> Any:
        def loss(parameters: Any) -> Any:
            logits, others = model.apply({"params": parameters, **state[1]}, images, mutable=["batch_stats"])
            return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), others

        gradients, others = jax.grad(loss, has_aux=True)(state[0])
        updates, slots = optimizer.update(gradients, state[2])
        return optax.apply_updates(state[0], updates), others, slots

    return start, jax.jit(update, donate_argnums=0)
