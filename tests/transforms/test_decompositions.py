"""The decompositions against plain statements of their definitions, and one suite for all."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from scipy.signal import find_peaks, get_window
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from creepage import CreepageError
from creepage.transforms import Decomposition, MiniRocket, ceemdan, emd, ewt, vmd

METHODS = {"emd": emd, "ceemdan": partial(ceemdan, trials=8), "ewt": ewt, "vmd": vmd}
every_method = pytest.mark.parametrize("decompose", METHODS.values(), ids=METHODS)
TIME = np.arange(1001)
SLOW, FAST = np.sin(2 * np.pi * TIME / 97), 0.4 * np.sin(2 * np.pi * TIME / 8.3)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def extrema(x):
    tops = find_peaks(x, plateau_size=1)[1]
    return [
        ((a + b) / 2, x[a]) for a, b in zip(tops["left_edges"], tops["right_edges"], strict=True)
    ]


def knots_before_the_start(x):
    """Rilling's mirror, for the maxima and the minima."""
    near, far = extrema(x), [(t, -v) for t, v in extrema(-x)]
    if far[0] < near[0]:
        return [[(t, -v) for t, v in knots] for knots in knots_before_the_start(-x)][::-1]

    def images(knots, axis):
        return [(2 * axis - t, v) for t, v in knots]

    if x[0] <= far[0][1]:
        return images(near[:2], 0), [(0, x[0]), *images(far[:1], 0)]
    knots = images(near[1:3], near[0][0]), images(far[:2], near[0][0])
    if all(side and side[-1][0] <= 0 for side in knots):
        return knots
    return images(near[:2], 0), images(far[:2], 0)


def plain_first_mode(x, siftings=None):
    last = len(x) - 1
    for done in range(siftings or 1000):
        inside = extrema(x), [(t, -v) for t, v in extrema(-x)]
        if len(inside[0]) + len(inside[1]) < 3:
            return x if done else np.zeros_like(x)
        sides = zip(knots_before_the_start(x), inside, knots_before_the_start(x[::-1]), strict=True)
        knots = [np.array(sorted([*a, *b, *((last - t, v) for t, v in c)])) for a, b, c in sides]
        upper, lower = (CubicSpline(*k.T, bc_type="natural")(np.arange(len(x))) for k in knots)
        ratio = np.abs(upper + lower) / np.abs(upper - lower)
        if not siftings and np.mean(ratio > 0.05) <= 0.05 and ratio.max() <= 0.5:
            break
        x = x - (upper + lower) / 2
    return x


@pytest.mark.parametrize("siftings", [None, 4])
@pytest.mark.parametrize(
    "x", [noise(10), noise(64), noise(129, seed=1), noise(300).cumsum(), np.round(3 * SLOW + FAST)]
)
def test_emd_follows_its_definition(x, siftings):
    *modes, residue = emd(x, siftings=siftings)
    assert modes
    for mode in modes:
        assert_allclose(mode, plain_first_mode(x, siftings), atol=1e-8)
        x = x - mode
    assert not plain_first_mode(residue.round(9)).any()


def test_ceemdan_follows_its_definition():
    x = SLOW[:80] + FAST[:80]
    unsifted = noise(4, 80, seed=3)
    added = unsifted.copy()
    for mode in ceemdan(x, trials=4, seed=3, modes=3)[:-1]:
        trials = [plain_first_mode(x + 0.2 * x.std() * w / w.std()) for w in added]
        assert_allclose(mode, np.mean(trials, axis=0), atol=1e-8)
        added = np.array([plain_first_mode(w) for w in unsifted])
        x, unsifted = x - mode, unsifted - added


@pytest.mark.parametrize("samples", [100, 101])
def test_vmd_follows_its_definition(samples):
    x = (SLOW + FAST)[:samples] + 0.1 * noise(samples)
    spectrum, frequencies = np.fft.rfft([*x, *x[::-1]]), np.fft.rfftfreq(2 * samples)
    modes, centres = np.zeros((3, len(spectrum)), complex), np.arange(3) / 6
    for _ in range(500):
        before = modes.copy()
        for k in range(3):
            others = modes.sum(axis=0) - modes[k]
            modes[k] = (spectrum - others) / (1 + 2000 * (frequencies - centres[k]) ** 2)
            centres[k] = np.average(frequencies, weights=np.abs(modes[k]) ** 2)
        if np.sum(np.sum(np.abs(modes - before) ** 2, 1) / np.sum(np.abs(modes) ** 2, 1)) < 1e-7:
            break
    expected = np.fft.irfft(modes[np.argsort(centres)])[:, :samples]
    assert_allclose(vmd(x, modes=3)[:-1], expected, atol=1e-9)


@pytest.mark.parametrize("samples", [100, 333])
def test_ewt_follows_its_definition(samples):
    x = noise(samples) + 3
    size = np.abs(np.fft.fft((x - x.mean()) * get_window("hann", samples)))[: samples // 2 + 2]
    tops = find_peaks(size)[0]
    peaks = 2 * np.pi / samples * np.r_[0, np.sort(tops[np.argsort(-size[tops])[:4]])]
    borders = np.r_[(peaks[1:] + peaks[:-1]) / 2, np.pi]
    gamma = np.min(np.diff(borders) / (borders[1:] + borders[:-1])) * (1 - 1 / samples)
    omega = 2 * np.pi * np.fft.rfftfreq(2 * samples)
    u = ((omega - (1 - gamma) * borders[:-1, None]) / (2 * gamma * borders[:-1, None])).clip(0, 1)
    angle = np.pi / 2 * u**4 * (35 - 84 * u + 70 * u**2 - 20 * u**3)
    wavelets = np.sin(angle) * np.cos(np.r_[angle[1:], 0 * angle[:1]])
    filters = np.r_[wavelets, np.cos(angle[:1])]
    expected = np.fft.irfft(np.fft.rfft([*x, *x[::-1]]) * filters**2)[:, :samples]
    assert_allclose(ewt(x, modes=4), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("decompose", "expected"),
    [
        (emd, [FAST, SLOW]),
        (partial(ewt, modes=2), [SLOW, FAST]),
        (partial(vmd, modes=2), [SLOW, FAST]),
    ],
)
def test_two_tones_come_apart(decompose, expected):
    for mode, tone in zip(decompose(SLOW + FAST), expected, strict=False):
        assert np.corrcoef(mode[50:-50], tone[50:-50])[0, 1] > 0.95
        assert mode.std() == pytest.approx(tone.std(), rel=0.05)


@every_method
@given(
    x=st.lists(st.integers(-3, 3) | st.floats(-1e3, 1e3), min_size=2, max_size=200),
    offset=st.sampled_from([0, 190]),
)
def test_the_rows_add_up_to_any_input(decompose, x, offset):
    x = np.array(x) + offset
    assert_allclose(decompose(x).sum(axis=0), x, atol=1e-9)


@every_method
@pytest.mark.parametrize(
    "x",
    [SLOW + FAST, noise(500), 190 + 10 * np.sin(2 * np.pi * TIME / 24), np.sin(np.pi * TIME / 5)],
)
def test_microamperes_work_like_amperes(decompose, x):
    assert_allclose(decompose(1e-6 * x) * 1e6, decompose(x), atol=1e-6)


@every_method
@pytest.mark.parametrize("level", [0, 0.1])
def test_a_constant_is_no_oscillation(decompose, level):
    rows = decompose(np.full(101, level))
    assert_allclose(np.ptp(rows, axis=1), 0, atol=1e-12)
    assert_allclose(rows.sum(axis=0), level)


@every_method
def test_a_batch_decomposes_as_its_windows_do_on_any_threads(decompose):
    X = noise(60, 2, 200)
    before = X.copy()
    rows = decompose(X, modes=4)
    assert rows.shape == (60, 2, 5, 200)
    assert_array_equal(decompose(X, modes=4, n_jobs=3), rows)
    assert_allclose(decompose(X[31, 1], modes=4), rows[31, 1], atol=1e-10)
    assert_array_equal(X, before)


def test_the_seed_decides_the_ensemble():
    first, again, other = (ceemdan(FAST, 5, seed, modes=2) for seed in (1, np.int64(1), 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@every_method
def test_a_nan_is_refused_with_its_position(decompose):
    with pytest.raises(CreepageError, match="index 17 is nan"):
        decompose(np.where(TIME == 17, np.nan, SLOW))


@pytest.mark.parametrize(
    "transform", [partial(vmd, iterations=20), lambda x: MiniRocket(84).fit_transform(x[None])]
)
def test_a_long_signal_needs_little_memory(transform):
    transform(noise(100))
    tracemalloc.start()
    transform(noise(100_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


@pytest.mark.parametrize("method", METHODS)
def test_a_decomposition_is_a_pipeline_step(method):
    y = np.arange(40) % 2
    X = 0.3 * noise(40, 100) + SLOW[:100] + y[:, None] * FAST[:100]
    step = Decomposition(method, modes=3, trials=5)
    model = make_pipeline(step, MiniRocket(500, random_state=0), RidgeClassifier())
    assert model.fit(X[:20], y[:20]).score(X[20:], y[20:]) >= 0.9
    assert step.transform(X).shape == (40, 4, 100)
    assert_allclose(step.set_params(keep=range(4)).transform(X), X, atol=1e-12)
