"""The three transformers against plain statements of their definitions, and one suite for all."""

import subprocess
import sys
from itertools import combinations, groupby

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from creepage import CreepageError
from creepage.transforms import MiniRocket, MultiRocket, Rocket

every_transformer = pytest.mark.parametrize("kind", [Rocket, MiniRocket, MultiRocket])
every_shape = pytest.mark.parametrize(
    "shape", [(1, 1, 10), (3, 1, 100), (17, 3, 41), (2, 12, 23), (6, 1, 700)]
)


def whole_numbers(shape):
    """Single precision holds their sums exactly, and they tie with biases often."""
    return np.random.default_rng(1).integers(-20, 20, shape).astype(float)


def convolve(series, weights, dilation, padded):
    spread = np.zeros((len(weights) - 1) * dilation + 1)
    spread[::dilation] = weights
    return np.correlate(np.pad(series, padded * (len(spread) // 2)), spread, "valid")


def outputs_and_biases(window, dilations, counts, channels, biases, always_padded=False):
    channels, biases = iter(channels), iter(biases)
    for d, (dilation, count) in enumerate(zip(dilations, counts, strict=True)):
        for k, heavy in enumerate(combinations(range(9), 3)):
            weights = [2 if tap in heavy else -1 for tap in range(9)]
            padded = always_padded or (d + k) % 2 == 0
            output = convolve(window[next(channels)].sum(axis=0), weights, dilation, padded)
            for _ in range(count):
                yield output, next(biases)


@every_shape
def test_rocket_follows_its_definition(shape):
    X = np.random.default_rng(0).normal(5, 3, shape)
    fitted = Rocket(60, random_state=0).fit(X)
    for window, features in zip(X, fitted.transform(X), strict=True):
        window = (window - window.mean(1, keepdims=True)) / window.std(1, keepdims=True)
        weights, expected = iter(fitted.weights_), []
        for k in range(60):
            output = fitted.biases_[k] + sum(
                convolve(
                    c, next(weights)[: fitted.lengths_[k]], fitted.dilations_[k], fitted.padded_[k]
                )
                for c in window[fitted.channels_[k]]
            )
            expected += [np.mean(output > 0), output.max()]
        assert_allclose(features, expected, atol=1e-4)
    assert fitted.dilations_.min() >= 1
    assert_allclose(fitted.weights_.sum(axis=1), 0, atol=1e-5)


@every_shape
def test_minirocket_follows_its_definition(shape):
    X = whole_numbers(shape)
    fitted = MiniRocket(500, random_state=0).fit(X)
    bank = (fitted.dilations_, fitted.counts_, fitted.channels_, fitted.biases_)
    expected = [[np.mean(out > bias) for out, bias in outputs_and_biases(w, *bank)] for w in X]
    assert_allclose(fitted.transform(X), expected, rtol=1e-6)


def test_biases_are_quantiles_at_multiples_of_the_golden_ratio():
    X = whole_numbers((1, 2, 300))
    fitted = MiniRocket(1000, random_state=0).fit(X)
    bank = (fitted.dilations_, fitted.counts_, fitted.channels_, fitted.biases_)
    for n, (output, bias) in enumerate(outputs_and_biases(X[0], *bank, True), start=1):
        assert bias == pytest.approx(np.quantile(output, n * (1 + 5**0.5) / 2 % 1), abs=1e-4)


@every_shape
def test_multirocket_follows_its_definition(shape):
    X = whole_numbers(shape)
    m = MultiRocket(252, random_state=0).fit(X)
    plain = (m.dilations_, m.counts_, m.channels_, m.biases_)
    steps = (m.step_dilations_, m.step_counts_, m.step_channels_, m.step_biases_)
    for window, features in list(zip(X, m.transform(X), strict=True))[-2:]:
        expected = []
        for series, bank in ((window, plain), (np.diff(window), steps)):
            for output, bias in outputs_and_biases(series, *bank):
                up = output > bias
                runs = [len(list(run)) for positive, run in groupby(up) if positive]
                means = [(output - bias)[up].mean(), np.flatnonzero(up).mean()] if runs else [0, -1]
                expected += [up.mean(), *means, max(runs, default=0)]
        assert_allclose(features, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "count"), [(Rocket, 20_000), (MiniRocket, 9_996), (MultiRocket, 49_728)]
)
def test_the_published_number_of_features(kind, count):
    assert kind().fit_transform(whole_numbers((1, 10))).shape == (1, count)


@every_transformer
def test_features_depend_only_on_the_seed_and_the_window(kind):
    X = np.random.default_rng(2).normal(size=(37, 2, 90))
    fitted = kind(300, random_state=np.int64(5)).fit(X)
    features = fitted.transform(X)
    assert_array_equal(clone(fitted).set_params(n_jobs=3).fit_transform(X), features)
    for count in (1, 2, 3, 7):
        assert_array_equal(fitted.transform(X[20 : 20 + count]), features[20 : 20 + count])
    assert not np.array_equal(kind(300, random_state=6).fit_transform(X), features)


def test_windows_of_ten_give_the_same_features_in_another_process():
    code = "Rocket(500, random_state=1).fit_transform(np.sin(np.arange(50.0)).reshape(5, 10))"
    script = f"import numpy as np; from creepage.transforms import Rocket; print({code}.tolist())"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == str(eval(code).tolist())


@every_transformer
def test_microamperes_work_like_amperes(kind):
    X = np.random.default_rng(3).normal(size=(5, 80))
    large, small = (kind(300, random_state=0).fit_transform(X * gain) for gain in (1, 2.0**-30))
    if kind is MultiRocket:
        small[:, 1::4] *= 2.0**30
    assert_array_equal(small, large)


@every_transformer
def test_a_constant_gives_finite_features(kind):
    assert np.isfinite(kind(200).fit_transform([[0.0] * 30, [0.1] * 30])).all()


@every_transformer
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.where(np.arange(60).reshape(2, 30) == 37, np.nan, 1), "index 1, 7 is nan"),
        (np.ones((2, 31)), "fitted on 1 of 30"),
        (np.ones(30), "windows, "),
        (np.ones((2, 1)), "or more samples"),
        (np.ones((2, 30), complex), "real numbers"),
        ([[1] * 30, [1] * 29], "differ in length"),
    ],
)
def test_bad_input_is_named(kind, X, message):
    with pytest.raises(CreepageError, match=message):
        kind(100).fit(np.ones((2, 30))).transform(X)


@pytest.mark.parametrize(
    ("kind", "published"), [(Rocket, 0.970), (MiniRocket, 0.969), (MultiRocket, 0.968)]
)
def test_published_accuracy(shared, kind, published):
    train, test = (
        np.loadtxt(shared / f"data/ucr/ItalyPowerDemand_{s}.tsv") for s in ("TRAIN", "TEST")
    )
    ridge = RidgeClassifierCV(np.logspace(-3, 3, 10))
    model = make_pipeline(kind(random_state=0), StandardScaler(), ridge)
    accuracy = model.fit(train[:, 1:], train[:, 0]).score(test[:, 1:], test[:, 0])
    assert accuracy == pytest.approx(published, abs=0.02)
