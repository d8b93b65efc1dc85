"""Packs the program, its libraries and the comparison, for a machine that has no network and no compiler.
That machine brings the peers, and for a GPU the plugin."""

import argparse
import re
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GRADUS = ROOT / "build/release/bin/gradus"
SCRIPTS = ["compare", "peer_step", "workloads", "torch_models", "flax_models"]


def own_libraries() -> list[Path]:
    """All but the C library's."""
    loaded = re.findall(r"=> (/.*) \(0x", subprocess.check_output(["ldd", GRADUS], text=True))
    return [Path(path) for path in loaded if Path(path).resolve().is_relative_to(ROOT / ".deps")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run benchmark bundle", description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "build/gradus-benchmark.tar.gz")
    output = parser.parse_args().output
    with tarfile.open(output, "w:gz", compresslevel=6, dereference=True) as archive:
        archive.add(GRADUS, "gradus-benchmark/bin/gradus")
        for library in own_libraries():
            archive.add(library, f"gradus-benchmark/lib/{library.name}")
        for script in SCRIPTS:
            archive.add(ROOT / f"benchmarks/{script}.py", f"gradus-benchmark/benchmarks/{script}.py")
    print(f"{output}: {output.stat().st_size / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
