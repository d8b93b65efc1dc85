"""What is timed: forward, backward and SGD with momentum, in fp32, on one batch."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Workload:
    model: str
    batch: int
    side: int
    channels: int
    classes: int

    def resized(self, batch: int | None, side: int | None) -> "Workload":
        return replace(self, batch=batch or self.batch, side=side or self.side)


SMALL = [Workload("mnist_cnn", 64, 28, 1, 10), Workload("resnet20", 128, 32, 3, 10)]
LARGE = [
    Workload(name, 32, 224, 3, 1000)
    for name in (
        "resnet18",
        "resnet50",
        "mobilenetv2_100",
        "efficientnet_b0",
        "vit_small_patch16_224",
        "convnext_tiny",
    )
]
WORKLOADS = {workload.model: workload for workload in [*SMALL, *LARGE, Workload("airbench", 500, 32, 3, 10)]}
