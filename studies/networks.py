"""Each network beside its ablations and MiniRocket, through the command line.

Usage: python studies/networks.py DATA [JOBS], where DATA holds discharge-events/.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path


def creepage(*arguments):
    line = [sys.executable, "-m", "creepage", *map(str, arguments)]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, text=True).stdout


def main(data, jobs):
    with tempfile.TemporaryDirectory() as folder:
        for grid, simulator in (("leakage-paper", "disc-string"), ("fibre-paper", "stator-bar")):
            creepage("simulate", simulator, Path(folder, simulator))
            for dataset in (Path(folder, simulator), data / "discharge-events"):
                line = ("compare", dataset, "--grid", grid, "--jobs", jobs, "--json")
                show(dataset.name, json.loads(creepage(*line)))


def show(name, found):
    mark = " (simulated)" * found["simulated"]
    print(f"{name}{mark}, commonest class {found['results'][0]['baseline']:.1%}")
    for result in found["results"]:
        low, high = result["interval"]
        far = (
            f", {result['beyond_adjacent']} beyond adjacent" if "beyond_adjacent" in result else ""
        )
        print(f"  {result['recipe']}: {result['accuracy']:.1%} ({low:.1%} to {high:.1%}){far}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else 1)
