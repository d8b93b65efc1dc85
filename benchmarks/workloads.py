"""What is timed: forward, backward and SGD with momentum, in fp32, on one batch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    model: str
    batch: int
    side: int
    channels: int


WORKLOADS = {w.model: w for w in (Workload("mnist_cnn", 64, 28, 1), Workload("resnet20", 128, 32, 3))}
