"""What a run's folder says of it."""

import dataclasses
import html
import json
from pathlib import PosixPath
from typing import Any

from gradus import _core


@dataclasses.dataclass(frozen=True)
class Epoch:
    """The means over an epoch. Accuracies are from 0 to 1, and a metric that was not measured is None."""

    epoch: int
    step: int
    loss: float | None
    accuracy: float | None
    val_loss: float | None
    val_accuracy: float | None
    val_mean_average_precision: float | None = None


class Run(PosixPath):
    """The path of a run's folder. What it tells is read from there, so a resume loses none of it."""

    @property
    def history(self) -> list[Epoch]:
        """What `on_epoch` gets, for each epoch so far."""
        epochs: dict[int, dict[str, Any]] = {}
        # The last piece is empty, or is still being written.
        for line in map(json.loads, (self / "metrics.jsonl").read_text().split("\n")[:-1]):
            if line["kind"] == "step" or line.get("pass", "weights") != "weights":
                continue
            epoch = epochs.setdefault(
                line["epoch"], dict.fromkeys(field.name for field in dataclasses.fields(Epoch))
            )
            prefix = "val_" if line["kind"] == "eval" else ""
            epoch |= {"epoch": line["epoch"], "step": line["step"]}
            epoch |= {prefix + key: value for key, value in line.items() if prefix + key in epoch}
        return [Epoch(**epoch) for epoch in epochs.values()]

    @property
    def scores(self) -> dict[str, Any]:
        """Those of the result, such as `accuracy` and `accuracy_interval`. Empty if it was not validated."""
        return dict(json.loads(_core.scores_of_run(self)))

    def _repr_html_(self) -> str | None:
        """The report, in a frame that keeps its styles from the notebook's."""
        report = self / "report.html"
        if not report.is_file():
            return None
        page = html.escape(report.read_text(errors="replace"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 40rem; border: 0"></iframe>'
