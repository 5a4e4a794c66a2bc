import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from creepage.core.errors import InputError
from creepage.core.samples import ArraySamples, block_size
from creepage.dsp import pulses as module
from creepage.dsp.pulses import find_pulses

RATE_HZ = 1e6
LENGTH = 600_000


def ringing(decay, period, phase=0.0):
    steps = np.arange(int(14 * decay))
    shape = np.exp(-steps / decay) * np.sin(2 * np.pi * steps / period + phase)
    return shape / np.abs(shape).max()


SHAPES = {
    "one sample": np.ones(1),
    "unipolar": ringing(30, np.inf, np.pi / 2),
    "fast ringing": ringing(5, 4),
    "ringing": ringing(20, 10),
    "slow ringing": ringing(120, 100),
    "near half the rate": ringing(60, 2.05),
    "two modes": (ringing(100, 20) + ringing(100, 23)) / 1.85,
}


def background(kind, rng):
    white, turn = rng.normal(size=LENGTH), 2 * np.pi * np.arange(LENGTH) / RATE_HZ
    coloured = np.convolve(white, np.hanning(12), "same")
    return {
        "none": 0 * white,
        "white": white,
        "coloured": coloured / coloured.std(),
        "pick-up": white + 500 + 200 * np.sin(49.9 * turn) + 20 * np.sin(249.5 * turn),
        "carriers": white + 20 * np.sin(101_234 * turn) + 5 * np.sin(310_000 * turn),
    }[kind]


def record(shape, height, kind="white"):
    rng = np.random.default_rng(1)
    values, starts = (
        background(kind, rng),
        300 + np.arange(200) * 2950 + rng.integers(500, size=200),
    )
    for start in starts:
        values[start : start + len(shape)] += height * shape
    return values, starts


def find(values, **keywords):
    return find_pulses(ArraySamples(values), RATE_HZ, **keywords)


@pytest.mark.parametrize("kind", ["white", "coloured", "pick-up", "carriers", "none"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("height", [10, 300])
def test_pulses_from_ten_times_the_noise_are_found_once(shape, kind, height):
    values, starts = record(SHAPES[shape], height, kind)
    pulses = find(values)
    owners = np.searchsorted(starts, pulses.peaks, side="right") - 1
    found = len(set(owners[pulses.peaks - starts[owners] < len(SHAPES[shape])]))
    assert found >= 0.99 * len(starts)
    assert len(pulses) - found < 0.01 * len(starts)
    peak = height * np.abs(SHAPES[shape]).max()
    assert np.median(np.abs(pulses.heights)) == pytest.approx(peak, abs=0.01 * peak + 1.5)


@pytest.mark.parametrize("kind", ["white", "coloured", "pick-up", "carriers"])
def test_a_background_alone_has_no_pulses_and_its_noise_is_measured(kind):
    pulses = find(background(kind, np.random.default_rng(2)))
    assert len(pulses) == 0
    assert pulses.cleaned.noise == pytest.approx(1, rel=0.04)


@pytest.mark.parametrize("decay", [20, 100, 300])
@pytest.mark.parametrize("height", [10, 20, 100])
def test_a_burst_of_random_sound_counts_about_once(decay, height):
    rng, steps = np.random.default_rng(0), np.arange(8 * decay)
    bursts = rng.normal(size=(200, len(steps))) * np.exp(-steps / decay)
    bursts *= -np.expm1(-8 * steps / decay)
    values = rng.normal(size=(200, 4000))
    values[:, : len(steps)] += height * bursts / np.abs(bursts).max(axis=1, keepdims=True)
    assert 200 <= len(find(values.ravel())) <= 220


def test_long_tails_are_not_taken_for_pick_up():
    pulses = find(record(ringing(150, np.inf, np.pi / 2), 300, "pick-up")[0])
    assert np.median(pulses.heights) == pytest.approx(300, rel=0.02)


def test_carriers_are_named():
    cleaned = find(record(SHAPES["ringing"], 30, "carriers")[0]).cleaned
    assert cleaned.carriers_hz == pytest.approx((101_234, 310_000), abs=20)


def test_the_comb_of_a_calibrator_is_not_removed_as_carriers():
    values = np.random.default_rng(0).normal(size=LENGTH)
    values[100::500] += 200
    pulses = find(values)
    assert len(pulses) == 1200
    assert pulses.heights.mean() == pytest.approx(200, abs=0.2)


@pytest.mark.parametrize("step", [1, 3, 5])
def test_coarse_quantising_adds_no_pulses(step):
    values, starts = record(SHAPES["ringing"], 60)
    assert len(find(np.round(values / step) * step)) == len(starts)


@pytest.mark.parametrize("factor", [1e-12, 1e-6, -1e6])
def test_the_scale_does_not_matter(factor):
    values = record(SHAPES["ringing"], 30, "pick-up")[0]
    assert find(values * factor).heights == pytest.approx(
        find(values).heights * factor, rel=0.01, abs=0
    )


def test_a_pulse_on_the_tail_of_another_is_counted():
    shape = np.pad(SHAPES["ringing"], (0, 70)) - 0.8 * np.pad(SHAPES["ringing"], (70, 0))
    pulses = find(record(shape, 100)[0])
    assert np.sign(pulses.heights).tolist() == [1, -1] * 200


def test_short_pulses_seven_decay_times_apart_are_counted():
    shape = np.tile(ringing(3, 5, np.pi / 2)[:20], 3)
    assert len(find(record(shape, 40)[0])) == pytest.approx(600, rel=0.01)


def test_shapes_match_a_gaussian_burst():
    steps = np.arange(-200, 201)
    pulses = find(record(np.exp(-0.5 * (steps / 40) ** 2) * np.cos(steps), 100)[0])
    assert pulses.bandwidths_hz == pytest.approx(RATE_HZ / (2 * np.pi), rel=0.01)
    # Leaving out the foot takes about a quarter off the RMS duration of 40 / √2 samples.
    assert pulses.widths_s == pytest.approx(0.75 * 40 / 2**0.5 / RATE_HZ, rel=0.08)


@settings(max_examples=8)
@given(block=st.integers(100, 40_000), kind=st.sampled_from(["white", "carriers"]))
def test_the_block_size_does_not_matter(block, kind):
    values = record(SHAPES["slow ringing"], 12, kind)[0][:150_001]
    whole = find(values)
    with block_size(block):
        pieces = find(values)
    assert np.array_equal(pieces.peaks, whole.peaks)
    for name in ("heights", "widths_s", "bandwidths_hz"):
        assert getattr(pieces, name) == pytest.approx(getattr(whole, name), rel=1e-3)


@pytest.mark.parametrize("length", [8, 159, 161, 4999, 5001])
def test_pulses_at_the_very_ends_of_a_record(length):
    values = np.zeros(length)
    values[[0, -1]] = 5, -7
    assert find(values).heights.tolist() == [5, -7]


class Repeated:
    def __init__(self, values, length):
        self.values, self.length = values, length

    def __len__(self):
        return self.length

    def read(self, start, stop):
        return np.resize(np.roll(self.values, -start), stop - start)


def test_memory_is_bounded_on_100_million_samples():
    values = record(SHAPES["ringing"], 30)[0][:100_000].astype(np.float32)
    tracemalloc.start()
    pulses = find_pulses(Repeated(values, 100_000_000), RATE_HZ)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(pulses) == 34_000
    assert peak < 60e6


def test_too_many_pulses_are_refused(monkeypatch):
    monkeypatch.setattr(module, "MOST_PULSES", 100)
    with pytest.raises(InputError, match="raise --threshold"):
        find(record(SHAPES["ringing"], 30)[0])
