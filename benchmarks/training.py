"""Whole `train`, `compare` and `predict` commands, start-up included."""

import shutil

import numpy as np
import soundfile
from harness import Result, time_creepage, time_python

from creepage.simulate import write_dataset

GRID = 'window = 1000\nclassifier = ["ridge", "knn", "naive_bayes"]\n'


def run(folder, scale):
    dataset, model = folder / "sounds", folder / "sounds.model"
    files = write_dataset("ultrasound", dataset, specimens=max(2, round(6 * scale)))
    line = ["train", dataset, "--out", model]
    one, two = (time_creepage(*line, "--jobs", jobs, repeats=2) for jobs in (1, 2))
    yield Result(
        f"`train`, {len(files)} files of 3 s at 192 kHz", one[0], "a minute", 60, 1, one[1]
    )
    yield Result("the same with `--jobs 2`", two[0], "`--jobs 1`", one[0], None, two[1])
    peer = "import scipy.signal, pandas"
    seconds, peak_mb = time_creepage("predict", model, files[0])
    peer_s = time_python("-c", peer)[0]
    yield Result("`predict`, a small file", seconds, f"`{peer}`", peer_s, 1 / 1.5, peak_mb)
    yield _shared_work(folder, dataset)
    yield _long(folder, 120 * scale)


def _shared_work(folder, dataset):
    def compare(*choice):
        shutil.rmtree(folder / "cache", ignore_errors=True)
        return time_creepage("compare", dataset, *choice, "--cache", folder / "cache", repeats=1)

    (folder / "grid.toml").write_text(GRID)
    apart_s = sum(
        compare("--recipe", f"1000-{name}")[0] for name in ("ridge", "knn", "naive_bayes")
    )
    seconds, peak_mb = compare("--grid", folder / "grid.toml")
    return Result("`compare`, three classifiers", seconds, "one at a time", apart_s, None, peak_mb)


def _long(folder, duration_s):
    rate_hz, random = 500_000, np.random.default_rng(0)
    swell = np.sin(2 * np.pi * 50 * np.arange(rate_hz) / rate_hz)
    for label, depth in (("steady", 0), ("swelling", 0.5)):
        (folder / "long" / label).mkdir(parents=True)
        with soundfile.SoundFile(folder / "long" / label / "1.wav", "w", rate_hz, 1) as sound:
            for _ in range(max(1, round(duration_s))):
                sound.write(random.normal(0, 0.05, rate_hz) * (1 + depth * swell))
    seconds, peak_mb = time_creepage("train", folder / "long", "--out", folder / "m", repeats=1)
    work = f"`train`, two files of {duration_s:g} s at 500 kHz"
    return Result(work, seconds, "their duration", 2 * duration_s, None, peak_mb)
