import numpy as np
import pytest


@pytest.fixture
def table(tmp_path):
    """Writes columns, by title, as a CSV file."""

    def write(columns, name="pulses.csv"):
        path, rows = tmp_path / name, np.column_stack(np.broadcast_arrays(*columns.values()))
        np.savetxt(path, rows, "%.10g", ",", header=",".join(columns), comments="")
        return path

    return write


@pytest.fixture
def diagnosed(cli):
    """The one finding that the command gives, with its indicators' values under `values`."""

    def run(*arguments):
        done = cli("diagnose", "discharge", *arguments, "--json")
        assert done.code == 0, done.stderr
        (finding,) = done.json
        return finding | {"values": {k: v["value"] for k, v in finding["indicators"].items()}}

    return run


@pytest.fixture
def clusters():
    """Times and phases of pulses around each of these phases, in order of time."""

    def make(centres_deg, *, seconds=2, per_cycle=3, spread_deg=14, mains_hz=50, seed=0):
        rng = np.random.default_rng(seed)
        cycles = np.repeat(np.arange(int(seconds * mains_hz)), per_cycle * len(centres_deg))
        centres = np.resize(centres_deg, len(cycles))
        turns = np.sort(cycles + rng.normal(centres, spread_deg) / 360)
        turns = turns[turns >= 0]
        return turns / mains_hz, turns % 1 * 360

    return make
