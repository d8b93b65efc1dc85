"""Hands the lines that a run adds to its feed to the Weights & Biases client. It is compiled into gradus."""

import sys

if sys.path[0] == "":  # The files of the current folder are the user's, not modules.
    del sys.path[0]

import json
import secrets
import select
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import wandb


def follow(feed: Path) -> Iterator[Any]:
    """Each whole line, until the run closes its end of stdin."""
    rest, is_over = b"", False
    with feed.open("rb") as file:
        while not is_over:
            is_over = bool(select.select([sys.stdin], [], [], 0.5)[0])
            *lines, rest = (rest + file.read()).split(b"\n")
            yield from map(json.loads, lines)


def main(feed: Path) -> None:
    kept_id = feed.with_name("run-id")
    if not kept_id.exists():
        kept_id.write_text(secrets.token_hex(6))
    records = follow(feed)
    run = wandb.init(
        **next(records),
        id=kept_id.read_text(),
        resume="allow",
        dir=str(feed.parent.parent),
        # A repository's changes may hold a config file with credentials.
        settings=wandb.Settings(console="off", disable_git=True, disable_code=True),
    )
    summary: Any = run.summary
    best, is_complete = summary.get("best_val_loss", float("inf")), False
    for record in records:
        is_complete = "complete" in record
        if is_complete:
            break
        epoch, metrics = record["epoch"], record["metrics"]
        run.log({"epoch": epoch, **metrics}, step=epoch, commit=True)
        if metrics.get("val_loss", best) < best:
            best = metrics["val_loss"]
            summary.update({"best_val_loss": best, "best_epoch": epoch})
    run.finish(exit_code=0 if is_complete else 1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
