import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_features import plain_features

from creepage import CreepageError
from creepage.transforms import FEATURE_NAMES, window_features


@pytest.mark.filterwarnings("ignore:Level value")
@pytest.mark.parametrize("samples", [5, 10, 99, 100, 2048])
@pytest.mark.parametrize("scale", [1, 1e-9])
def test_each_feature_follows_its_definition(samples, scale):
    X = scale * np.random.default_rng(samples).gamma(2, size=(19, samples)).round(1)
    found, expected = window_features(X, rate_hz=667.0), plain_features(X, 667.0)
    for name, ours, theirs in zip(FEATURE_NAMES, found.T, expected.T, strict=True):
        rounding = 1e-12 * np.abs(theirs).max() + 1e-25 * scale**2
        assert_allclose(ours, theirs, rtol=1e-9, atol=rounding, err_msg=name)


def test_other_bands_and_another_wavelet():
    X = np.random.default_rng(0).normal(size=(3, 200))
    found = window_features(X, 1000, band_edges_hz=(75, 175), wavelet="sym6")
    assert_allclose(found, plain_features(X, 1000, (0.075, 0.175), "sym6"), rtol=1e-9)


def test_a_tone_in_closed_form():
    found = window_features(2 * np.sin(np.pi * np.arange(100) / 10), rate_hz=1000)
    expected = {"dominant_frequency": 50, "low_band_power": 2, "kurtosis": 1.5, "peak_to_peak": 4}
    assert {name: found[FEATURE_NAMES.index(name)] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("level", [0, 0.1, -3e-7])
def test_a_constant_has_only_a_level(level):
    found = dict(zip(FEATURE_NAMES, window_features(np.full(100, level), 667), strict=True))
    assert (found.pop("mean"), found.pop("median")) == (level, level)
    assert found.pop("approximation_energy") == pytest.approx(18 * 8 * level**2)
    assert set(found.values()) == {0}


def test_any_leading_shape_on_any_threads():
    X = np.random.default_rng(0).normal(size=(9, 50, 100))
    found = window_features(X, 667)
    assert_array_equal(window_features(X, 667, n_jobs=3), found)
    assert_array_equal(window_features(X[4, 13], 667), found[4, 13])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rate_hz": 0}, "rate_hz"),
        ({"band_edges_hz": (50, 400)}, "half"),
        ({"wavelet": "x"}, "db4"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(CreepageError, match=message):
        window_features(np.ones(100), **{"rate_hz": 667} | settings)
