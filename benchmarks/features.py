"""Times DINOv2's features beside PyTorch, torch.compile and ONNX Runtime, which take turns."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from compare import AVX2_ONLY, GRADUS
from peer_step import keep_freed_memory

WEIGHTS = "timm/vit_small_patch14_dinov2.lvd142m"
SIDE = 224
PEERS = {"torch": "PyTorch", "torch_compile": "torch.compile", "onnxruntime": "ONNX Runtime"}


def peer_pass(peer: str, batch: int, precision: str, folder: str) -> Callable[[], object]:
    import timm
    import torch

    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    model = timm.create_model(WEIGHTS.split("/")[1], pretrained=True, img_size=SIDE).eval()
    model.forward = model.forward_features  # type: ignore[assignment]
    images = torch.rand(batch, 3, SIDE, SIDE)
    if peer == "onnxruntime":
        import onnxruntime  # type: ignore[import-untyped]

        path = Path(folder, "model.onnx")
        if not path.exists():
            torch.onnx.export(model, (images,), path, input_names=["images"], dynamo=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(path, options)
        return lambda: session.run(None, {"images": images.numpy()})
    forward = torch.compile(model) if peer == "torch_compile" else model

    def run() -> object:
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            return forward(images)

    return run


def time_peer(options: argparse.Namespace) -> None:
    keep_freed_memory()
    run = peer_pass(options.only, options.batch, options.precision, options.folder)
    times: list[float] = []
    while len(times) < 5 or sum(times[2:]) < options.seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    print(json.dumps({"step_ms": 1e3 * statistics.median(times[2:])}))


def command_of(who: str, options: argparse.Namespace, folder: str) -> list[str]:
    shared = [f"--seconds={options.seconds}", f"--precision={options.precision}"]
    if who == "gradus":
        flags = [f"--model.input_size={SIDE}", "--json", *(["--avx2"] if options.avx2 else [])]
        return [GRADUS, "bench", "--recipe=probe", f"--batch_size={options.batch}", *shared, *flags]
    return [
        sys.executable,
        __file__,
        f"--only={who}",
        f"--batch={options.batch}",
        f"--folder={folder}",
        *shared,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark features", description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3, help="of timed batches in a turn")
    parser.add_argument(
        "--precision", choices=["fp32", "bf16"], default="fp32", help="ONNX Runtime stays in fp32"
    )
    parser.add_argument("--avx2", action="store_true", help="holds all but ONNX Runtime to AVX2")
    parser.add_argument("--only", choices=PEERS, help=argparse.SUPPRESS)
    parser.add_argument("--folder", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only:
        return time_peer(options)
    if options.avx2:
        os.environ.update(AVX2_ONLY)

    times: dict[str, list[float]] = {who: [] for who in ("gradus", *options.peers)}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(options.turns):
            for who, taken in times.items():
                output = subprocess.run(
                    command_of(who, options, folder), stdout=subprocess.PIPE, check=True
                ).stdout
                taken.append(json.loads(output.splitlines()[-1])["step_ms"] / options.batch)
    print("| | ms a picture | range | times gradus's |\n| --- | --- | --- | --- |")
    for who, taken in times.items():
        median = statistics.median(taken)
        ratio = median / statistics.median(times["gradus"])
        print(
            f"| {PEERS.get(who, who)} | {median:.1f} | {min(taken):.1f} to {max(taken):.1f} | {ratio:.2f} |"
        )
    return None


if __name__ == "__main__":
    main()
