"""Batch commands on one core, on two, and on two Dask workers; and what a recording costs."""

import itertools
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from commands import write_sound
from distributed import Client
from harness import Result, time_creepage

from creepage.simulate import write_dataset

GRID = 'window = [50, 100]\ndecomposition = ["ewt", "vmd", "emd"]\nclassifier = "logistic"\n'


def run(folder, scale):
    (batch := folder / "batch").mkdir()
    first = write_sound(batch / "0.wav", "ultrasound", 1, 180 * scale)
    for number in range(1, 40):
        (batch / f"{number}.wav").hardlink_to(first)
    strings = folder / "strings"
    count = len(write_dataset("leakage", strings, specimens=max(4, round(300 * scale))))
    write_dataset("leakage", few := folder / "few", specimens=6, seed=1)
    time_creepage("train", few, "--out", folder / "m", "--recipe", "waveform", repeats=1)
    fresh = (folder / f"fresh{number}" for number in itertools.count())
    owner = ("--asset", "a", "--kind", "insulator")
    (grid := folder / "grid.toml").write_text(GRID)
    lines = {
        f"`diagnose ultrasound`, 40 files of {180 * scale:g} s": ("diagnose", "ultrasound", batch),
        f"`predict`, {count} small files": ("predict", folder / "m", strings),
        "`compare`, six recipes on 30 files": ("compare", few, "--grid", grid, "--cache"),
        f"`fleet import`, {count} small files": ("fleet", "import", strings, *owner, "--data"),
    }
    with _two_workers() as address:
        for work, line in lines.items():
            timed = []
            for where in (("--jobs", 1), ("--jobs", 2), ("--scheduler", address)):
                place = [next(fresh)] if line[-1] in ("--cache", "--data") else []
                timed.append(time_creepage(*line, *place, *where, repeats=1)[0])
            one_s, two_s, cluster_s = timed
            yield Result(f"{work}, `--jobs 2`", two_s, "`--jobs 1`", one_s, 1.7)
            yield Result("the same on two Dask workers", cluster_s, "`--jobs 1`", one_s)
    stored_kb = sum(path.stat().st_size for path in place[0].glob("fleet.db*")) / count / 1e3
    print(f"A recording's findings and plots take {stored_kb:.0f} kB.", file=sys.stderr)


@contextmanager
def _two_workers():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    worker = ("worker", address, "--no-nanny", "--nthreads", "1")
    with ExitStack() as running:
        for role in (("scheduler", "--port", str(port)), worker, worker):
            line = [sys.executable, "-m", "dask", *role, *local]
            process = subprocess.Popen(line, stderr=subprocess.DEVNULL)
            running.enter_context(process)
            running.callback(process.kill)
        with Client(address) as client:
            client.wait_for_workers(2)
        yield address
