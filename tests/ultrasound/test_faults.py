"""Faults that are brief, irregular or on three phases; their mimics; and their severity."""

import tomllib

import numpy as np
import pytest
import soundfile
from pytest import approx
from scipy import signal
from signals import causes, diagnose, noise, phase_of, values

from creepage.diagnosis import worst_first
from creepage.io.stored.profile import BUILT_IN
from creepage.methods.ultrasound import quantities

RATE_HZ = 16_000
DETECTOR = signal.butter(2, [400, 2200], "band", fs=RATE_HZ, output="sos")


def heterodyned(loudness, seed=0):
    """Noise of this loudness beside a hiss of 1, through a detector's narrow band."""
    source, hiss = np.random.default_rng(seed).normal(size=(2, len(loudness)))
    return 1e-3 * signal.sosfilt(DETECTOR, loudness * source + hiss)


def hear(loudness, seed=0, **settings):
    return diagnose("ultrasound", heterodyned(loudness, seed), RATE_HZ, unit="Pa", **settings)


def phase(duration_s, mains_hz=49.9):
    return phase_of(duration_s, RATE_HZ, mains_hz)


def above(wave, inception):
    return (wave - inception).clip(0) / (1 - inception)


def bursts(duration_s, shortest_s, longest_s, pause_s, seed):
    rng, gate, at = np.random.default_rng(seed), np.zeros(round(duration_s * RATE_HZ)), 0.1
    while at < duration_s:
        end = at + rng.uniform(shortest_s, longest_s)
        gate[round(at * RATE_HZ) : round(end * RATE_HZ)] = 1
        at = end + rng.exponential(pause_s)
    return gate


def save(path, loudness, seed=0):
    soundfile.write(path, heterodyned(loudness, seed), RATE_HZ, "FLOAT")
    return path


@pytest.mark.parametrize("seed", range(10))
def test_surface_discharge_on_three_phases_heard_alike(seed):
    gains = np.random.default_rng(seed).uniform(0.95, 1.05, 3)
    angles = phase(4, (49.9, 60.1)[seed % 2]) + 2 * np.pi / 3 * np.arange(3)[:, None]
    each = 5 * gains[:, None] * above(np.abs(np.sin(angles)), 0.7)
    finding = hear(np.linalg.norm(each, axis=0), seed)
    assert finding.grade in ("B", "C")
    assert "three_phases" in finding.flags
    assert "source: discharge." in finding.summary


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("lengths_s", [(0.02, 0.05, 0.4), (0.03, 0.06, 0.8), (0.05, 0.4, 1.0)])
def test_arcing_in_irregular_bursts(lengths_s, seed):
    finding = hear(20 * bursts(6, *lengths_s, seed) * np.abs(np.sin(phase(6))), seed)
    assert finding.grade in ("B", "C")
    assert causes(finding)[0] == "arcing"


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("swell_hz", [0, 85, 135])
def test_bursts_that_do_not_follow_the_mains_get_no_grade(swell_hz, seed):
    swell = np.abs(np.sin(phase(6, swell_hz / 2)))
    finding = hear(20 * bursts(6, 0.02, 0.05, 0.4, seed) * swell, seed)
    assert (finding.grade, finding.candidates) == (None, ())


@pytest.mark.parametrize("start_s", [0, 12.3, 27])
def test_three_seconds_in_thirty_keep_their_grade(start_s):
    loudness = 4 * above(np.sin(phase(30)), 0.7)
    assert hear(loudness[: 3 * RATE_HZ]).grade == "C"
    times_s = np.arange(len(loudness)) / RATE_HZ
    finding = hear(loudness * ((times_s >= start_s) & (times_s < start_s + 3)))
    assert finding.grade == "C"
    assert values(finding)["mains_modulation"] < 0.25
    assert 3 <= values(finding)["active_time"] <= 5


def test_the_operators_hand_is_not_the_source():
    sound = heterodyned(20 * above(np.sin(phase(8)), 0.8))
    aimed = sound * 10 ** (0.5 * np.sin(phase(8, 0.2)))
    still, moved = (diagnose("ultrasound", each, RATE_HZ, unit="Pa") for each in (sound, aimed))
    assert causes(moved)[0] == causes(still)[0] == "corona"
    assert values(moved)["surging"] == approx(values(still)["surging"], abs=0.02)


@pytest.mark.parametrize(("start_hz", "end_hz"), [(49.4, 49.4), (49.5, 50.3), (60.7, 60.2)])
def test_a_weak_grid_may_stray_and_drift(start_hz, end_hz):
    angle = 2 * np.pi * np.cumsum(np.linspace(start_hz, end_hz, 10 * RATE_HZ)) / RATE_HZ
    assert hear(10 * above(np.sin(angle), 0.8)).grade == "C"


def test_a_machine_that_hunts_around_the_mains_gets_no_grade():
    speed_hz = 59.94 + 0.6 * np.sign(np.sin(phase(6, 1 / 6)))
    angle = 2 * np.pi * np.cumsum(speed_hz) / RATE_HZ
    finding = hear(5 * (1 + 0.4 * np.sin(2 * angle) + 0.4 * np.sin(6 * angle)))
    assert (finding.grade, finding.candidates) == (None, ())
    assert "wanders" in finding.summary


@pytest.mark.parametrize("mains_hz", [16.7, 400])
def test_other_supplies(mains_hz):
    loudness = 20 * above(np.sin(phase(6, mains_hz)), 0.5)
    assert hear(loudness, mains_hz=mains_hz).grade == "C"
    assert hear(0 * loudness, mains_hz=mains_hz).grade == "A"


@pytest.mark.parametrize("duty", [0.1, 0.2, 0.5, 1])
def test_impulsiveness_is_one_over_the_duty(duty):
    envelope = (np.arange(4000) % 40 < 40 * duty).astype(np.float32)
    assert quantities.impulsiveness(envelope[None], 4000) == approx([1 / duty])


def test_flutter_of_a_slow_swell_in_white_noise():
    # The swell's power, 0.2² / 2, is spread over 40 Hz; the noise's, 0.1², over 2 kHz.
    envelope = 1 + 0.2 * np.sin(phase_of(100, 4000, 20)) + noise(400_000, 0.1)
    found = quantities.flutter(*quantities.envelope_spectra(envelope.reshape(100, -1), 4000))
    assert np.median(found) == approx(1 + (0.02 / 40) / (0.01 / 2000), rel=0.1)


class TestSeverity:
    @staticmethod
    def corona(gain):
        return gain * (np.sin(phase(3)) > np.cos(np.pi / 5))

    @staticmethod
    def over_hiss_db(gain):
        """The corona is on for a fifth of the cycle."""
        return 10 * np.log10(1 + gain**2 / 5)

    def test_the_louder_of_two_ranks_first(self):
        faint, loud = hear(self.corona(3)), hear(self.corona(3 * 10 ** (36 / 20)))
        assert faint.grade == loud.grade
        assert worst_first([faint, loud]) == [loud, faint]
        assert faint.severity == approx(self.over_hiss_db(3), abs=2)
        assert loud.severity == approx(self.over_hiss_db(189), abs=2)

    def test_digital_silence_is_no_background(self):
        sound = np.append(np.zeros(50_000), heterodyned(self.corona(30)))
        finding = diagnose("ultrasound", sound, RATE_HZ, unit="Pa")
        assert finding.severity == approx(self.over_hiss_db(30), abs=2)

    def test_a_background_clip_and_the_distance(self, cli, tmp_path):
        clip, quiet = save(tmp_path / "a.wav", self.corona(30)), tmp_path / "quiet.wav"
        options = "--background", save(quiet, self.corona(0), 1), "--distance=10", "--json"
        (finding,) = cli("diagnose", "ultrasound", clip, *options).json
        over_db = finding["indicators"]["level_over_background"]["value"]
        assert over_db == approx(self.over_hiss_db(30), abs=0.5)
        assert finding["severity"] == approx(over_db + 20 + 9 * 1.3)

    @pytest.mark.parametrize(
        ("distances", "nearer_db"), [((), 0), (("--distance=2", "--earlier-distance=4"), 8.62)]
    )
    def test_the_rise_over_an_earlier_clip(self, cli, tmp_path, distances, nearer_db):
        now, then = (save(tmp_path / f"{gain}.wav", self.corona(gain), gain) for gain in (40, 10))
        (finding,) = cli(
            "diagnose", "ultrasound", now, "--earlier", then, *distances, "--json"
        ).json
        rise_db = self.over_hiss_db(40) - self.over_hiss_db(10) - nearer_db
        assert finding["indicators"]["level_rise"]["value"] == approx(rise_db, abs=0.5)

    def test_an_even_hiss_over_the_background_is_not_normal(self, tmp_path):
        quiet = save(tmp_path / "quiet.wav", self.corona(0), 1)

        def grade(gain):
            sound = heterodyned(np.full(3 * RATE_HZ, gain))
            return diagnose("ultrasound", sound, RATE_HZ, unit="FS", background=quiet).grade

        assert (grade(0), grade(3)) == ("A", None)

    @pytest.mark.parametrize(
        ("sound", "rate_hz", "message"),
        [(np.zeros(RATE_HZ), RATE_HZ, "silent"), (noise(8000, 0.01), 8000, "its rate or its unit")],
    )
    def test_a_useless_background_is_refused(self, cli, tmp_path, sound, rate_hz, message):
        soundfile.write(tmp_path / "quiet.wav", sound, rate_hz)
        clip = save(tmp_path / "a.wav", self.corona(30))
        run = cli("diagnose", "ultrasound", clip, "--background", tmp_path / "quiet.wav")
        assert run.code == 1
        assert message in " ".join(run.stderr.split())


class TestBorders:
    CORONA = 20 * np.sin(phase(3)).clip(0) ** 6

    def profile(self, tmp_path, borders):
        text = BUILT_IN["insulator"].read_text("utf-8").split("[recording.ultrasound.borders]")[0]
        assert "borders" not in tomllib.loads(text)["recording"]["ultrasound"]
        (path := tmp_path / "site.toml").write_text(text + borders, "utf-8")
        return path

    def test_those_left_out_are_the_built_in_ones(self, tmp_path):
        finding = hear(self.CORONA, profile=self.profile(tmp_path, ""))
        assert finding.candidates == hear(self.CORONA).candidates

    def test_one_can_be_moved(self, tmp_path):
        profile = self.profile(tmp_path, "[recording.ultrasound.borders]\nfluttering = 0.1")
        assert causes(hear(self.CORONA))[0] == "corona"
        assert causes(hear(self.CORONA, profile=profile))[0] == "tracking"

    def test_a_misspelt_one_is_refused(self, cli, tmp_path):
        profile = self.profile(tmp_path, "[recording.ultrasound.borders]\nflutering = 3")
        clip = save(tmp_path / "a.wav", self.CORONA)
        run = cli("diagnose", "ultrasound", clip, "--profile", profile)
        assert run.code == 2
        assert "flutering" in run.stderr


@pytest.mark.parametrize("seed", range(3))
def test_crackle_that_fills_the_cycle_is_not_normal(seed):
    count = 4 * RATE_HZ
    clicks = np.random.default_rng(10 + seed).random(count) < 150 / RATE_HZ
    finding = hear(6 * clicks, seed)
    assert (finding.grade, finding.candidates) == (None, ())
    assert "crackles" in finding.reasons[0]
    assert hear(np.ones(count), seed).grade == "A"


@pytest.mark.parametrize(
    ("subtype", "rms", "grade"),
    [
        ("PCM_16", 1 / 2**15, None),
        ("PCM_16", 4 / 2**15, None),
        ("PCM_U8", 2 / 2**7, None),
        ("PCM_24", 10 ** (-100 / 20), None),
        ("PCM_16", 30 / 2**15, "A"),
        ("PCM_24", 10 ** (-70 / 20), "A"),
    ],
)
def test_a_recorder_s_own_noise_is_not_a_quiet_site(cli, tmp_path, subtype, rms, grade):
    soundfile.write(tmp_path / "a.wav", noise(2 * RATE_HZ, rms), RATE_HZ, subtype)
    (finding,) = cli("diagnose", "ultrasound", tmp_path, "--json").json
    assert (finding["grade"], "recorder_noise" in finding["flags"]) == (grade, grade is None)


@pytest.mark.parametrize("mains_hz", [49.9, 60.1])
@pytest.mark.parametrize("order", [6, 12])
def test_a_faint_ripple_of_three_phases_is_not_normal(mains_hz, order):
    # In 8 s of a band of 7.5 kHz, a ripple of 4% in power is 0.04² × 7500 × 8 / 4 = 24 times the
    # noise beside it. A frame of one second shows 3.
    hiss = noise(8 * RATE_HZ) * np.sqrt(1 + 0.04 * np.sin(order * phase(8, mains_hz)))
    assert diagnose("ultrasound", hiss, RATE_HZ, unit="Pa").grade != "A"


@pytest.mark.parametrize("depth", [0.6, 1])
def test_a_machine_that_swells_once_a_cycle_asks_for_a_check(depth):
    finding = hear(30 * (1 + depth * np.sin(phase(3, 50))))
    assert (finding.grade, "smooth_swell" in finding.flags) == ("B", True)
    assert "machine" in finding.action


@pytest.mark.parametrize("loudness", [np.sin(phase(3)).clip(0), np.sin(phase(3)) > 0])
def test_discharge_that_fills_a_whole_half_cycle_is_no_machine(loudness):
    assert hear(100 * loudness).grade == "C"


@pytest.mark.parametrize(("rhythm_hz", "grade"), [(49.5, None), (50, "C")])
def test_a_sound_must_keep_time_with_a_recorded_voltage(rhythm_hz, grade):
    loudness = 20 * above(np.sin(phase(3, rhythm_hz)), 0.7)
    assert hear(loudness, voltage=np.sin(phase(3, 50))).grade == grade
