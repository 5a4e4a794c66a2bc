"""Run the benchmarks: `python benchmarks/run.py [NAME...] [--scale 0.01]`."""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from harness import ONE_THREAD

NAMES = sorted({path.stem for path in Path(__file__).parent.glob("*.py")} - {"harness", "run"})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--scale", type=float, default=1.0, help="shrink the large inputs")
    arguments = parser.parse_args()
    os.environ.update(ONE_THREAD)
    print("| Work | Time | Peer | Its time | Speed-up | Goal | Peak memory |")
    print("|---|---|---|---|---|---|---|")
    for name in arguments.names or NAMES:
        with tempfile.TemporaryDirectory() as folder:
            for result in import_module(name).run(Path(folder), arguments.scale):
                print(_row(result), flush=True)


def _row(result):
    goal = ""
    if result.goal:
        goal = f"{result.goal:.3g}x" + ("" if result.speedup >= result.goal else ", **missed**")
    memory = f"{result.peak_mb:.0f} MB" if result.peak_mb else ""
    return (
        f"| {result.work} | {result.ours_s:.3g} s | {result.peer} | {result.peer_s:.3g} s "
        f"| {result.speedup:.3g}x | {goal} | {memory} |"
    )


if __name__ == "__main__":
    main()
