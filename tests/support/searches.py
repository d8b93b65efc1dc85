"""Runs `gradus search`, and reads what it leaves."""

import json

import yaml
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from harness import as_arguments, checkpoints
from sources import CLASSES, pictures, write_records

FBNET = "upstride/FBNet_MobileNetV2CIFARUP"
SPLITS = {
    "train_weights": pictures(12, seed=0),
    "train_arch": pictures(6, seed=1),
    "test": pictures(3, seed=2),
}


def write_search_records(folder, splits=SPLITS, classes=CLASSES):
    for name, members in splits.items():
        write_records(folder / f"{name}.tfrecord", members)
    info = {
        "class_names": classes,
        "splits": {name: {"tfrecord_files": [f"{name}.tfrecord"]} for name in splits},
    }
    (folder / "dataset_info.yaml").write_text(yaml.dump(info))
    return folder


def scalars(folder):
    events = EventAccumulator(str(folder), purge_orphaned_data=False).Reload()
    return {
        tag: [(event.step, event.value) for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]
    }


class Search:
    def __init__(self, gradus, *arguments, **settings):
        self.folder = gradus.folder / settings.pop("run_dir", f"run{next(gradus.numbers)}")
        self.stdout = gradus("search", *arguments, *as_arguments(settings), f"--run_dir={self.folder}").stdout
        self.file = self.folder / "architecture.yaml"
        self.widths = yaml.safe_load(self.file.read_text())
        self.alphas = json.loads((self.folder / "alpha.json").read_text())
        self.metrics = [json.loads(line) for line in (self.folder / "metrics.jsonl").read_text().splitlines()]
        self.checkpoints = checkpoints(self.folder)
        self.state = load_file(max(self.checkpoints.values()))

    def events(self):
        return {name: scalars(self.folder / "tensorboard" / name) for name in ("train", "validation", "arch")}
