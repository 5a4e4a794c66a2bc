"""Reading large files against each format's own library, and growth at ten times the size."""

import h5py
import numpy as np
import pandas as pd
import scipy.io
import soundfile
from harness import Result, best_time, time_creepage
from nptdms import ChannelObject, TdmsFile, TdmsWriter

import creepage
from creepage.io.table import read_table

RATE_HZ = 500_000
AT_MOST_A_FIFTH_SLOWER = 1 / 1.2


def write_csv(path, values):
    frame = pd.DataFrame({"time (s)": np.arange(len(values)) / RATE_HZ, "current (mA)": values})
    frame.to_csv(path, index=False, float_format="%.7f")


def write_tdms(path, values, segment):
    with TdmsWriter(path) as writer:
        for start in range(0, len(values), segment):
            part = values[start : start + segment]
            writer.write_segment([ChannelObject("g", "x", part, {"wf_increment": 1 / RATE_HZ})])


def write_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["x"] = values


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["x"][:]


def read_tdms(path):
    return TdmsFile.read(path)["g"]["x"][:]


# File name, samples at full size, writer, peer, and the peer's call.
FORMATS = [
    ("text.csv", 3e6, write_csv, "pandas", pd.read_csv),
    (
        "audio.wav",
        5e7,
        lambda path, values: soundfile.write(path, values, RATE_HZ),
        "soundfile",
        lambda path: soundfile.read(path, dtype="float32"),
    ),
    ("one-segment.tdms", 5e7, lambda p, x: write_tdms(p, x, len(x)), "npTDMS", read_tdms),
    ("many-segments.tdms", 5e7, lambda p, x: write_tdms(p, x, 1000), "npTDMS", read_tdms),
    ("array.h5", 5e7, write_hdf5, "h5py", read_hdf5),
    ("array.npy", 5e7, np.save, "NumPy", np.load),
    ("array.mat", 5e7, lambda p, x: scipy.io.savemat(p, {"x": x}), "SciPy", scipy.io.loadmat),
    (
        "table.parquet",
        2e7,
        lambda path, values: pd.DataFrame({"x": values}).to_parquet(path),
        "pandas",
        pd.read_parquet,
    ),
    (
        "book.xlsx",
        2e5,
        lambda path, values: pd.DataFrame({"x": values, "y": -values}).to_excel(path, index=False),
        "pandas with calamine",
        lambda path: pd.read_excel(path, engine="calamine"),
    ),
]


def read_all(path):
    return [channel.values for channel in creepage.read(path).channels]


def run(folder, scale):
    # Arrow follows OMP_NUM_THREADS, but pandas would take every core for text.
    pd.set_option("mode.max_threads", 1)
    for name, count, write, peer, call in FORMATS:
        yield from _format(folder / name, max(1000, int(count * scale)), write, peer, call)
    yield _history(folder / "history.csv", max(1000, int(1e6 * scale)))


def _format(path, count, write, peer, call):
    values = np.random.default_rng(0).uniform(-0.9, 0.9, count).astype(np.float32)
    small = path.with_stem("tenth")
    write(path, values)
    write(small, values[: count // 10])
    ours_s, peer_s = best_time(lambda: read_all(path)), best_time(lambda: call(path))
    yield Result(
        f"read {path.name}, {count:,} samples", ours_s, peer, peer_s, AT_MOST_A_FIFTH_SLOWER
    )
    (large_s, peak_mb), (small_s, _) = (
        time_creepage("inspect", p, repeats=1) for p in (path, small)
    )
    yield Result(f"inspect {path.name}", large_s, "12 x a tenth of it", 12 * small_s, 1.0, peak_mb)
    path.unlink()
    small.unlink()


def _history(path, rows):
    index = np.arange(rows)
    days = np.datetime64("2020-01-01T06:00") + (index // 500).astype("m8[D]")
    assets = [f"SA-{number:04d}" for number in index % 500]
    columns = {"asset": assets, "time": days, "total_current (uA)": index % 977 / 8}
    pd.DataFrame(columns).to_csv(path, index=False)

    def ours():
        table = read_table(path)
        return table.categories("asset"), table.times("time"), table.numbers("total_current")

    peer_s = best_time(lambda: pd.read_csv(path, parse_dates=["time"]))
    work = f"read a history of {rows:,} rows"
    return Result(work, best_time(ours), "pandas", peer_s, AT_MOST_A_FIFTH_SLOWER)
