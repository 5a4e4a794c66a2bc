import numpy as np
import pytest

RATE_HZ = 2000


def current(third, seed, *, rate_hz=RATE_HZ, duration_s=0.5, peak=1e-6):
    """Microamperes at about 50 Hz, with this share of third harmonic."""
    random = np.random.default_rng(seed)
    times_s = np.arange(round(duration_s * rate_hz)) / rate_hz
    phase = 2 * np.pi * random.uniform(49.8, 50.2) * times_s + random.uniform(0, 7)
    wave = np.sin(phase) + third * random.uniform(0.8, 1.2) * np.sin(3 * phase)
    return peak * random.uniform(0.9, 1.1) * (wave + random.normal(0, 0.03, len(phase)))


def save(path, values, rate_hz=RATE_HZ, unit="A", header=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = np.column_stack([np.arange(len(values)) / rate_hz, values])
    np.savetxt(path, table, delimiter=",", header=f"{header}time (s),signal ({unit})", comments="")
    return path


def currents(folder, count=6, header="", **settings):
    for code, (label, third) in enumerate({"clean": 0.02, "distorted": 0.2}.items()):
        for number in range(count):
            values = current(third, 100 * code + number, **settings)
            save(folder / label / f"{number}.csv", values, header=header)
    return folder


@pytest.fixture(scope="session")
def make():
    """The functions above, for test modules."""
    return type("Make", (), {f.__name__: staticmethod(f) for f in (current, save, currents)})


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    return currents(tmp_path_factory.mktemp("currents"))


@pytest.fixture(scope="session")
def model_path(cli, dataset, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "currents.model"
    assert cli("train", dataset, "--out", path, "--recipe", "descriptors").code == 0
    return path
