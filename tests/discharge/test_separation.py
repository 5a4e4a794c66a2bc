import numpy as np
import pytest
from pulse_lists import Pulses, cluster, corona, exciter, inverter, noise, slot, void

import creepage
from creepage.core.errors import UsageError
from creepage.diagnosis import worst_first
from creepage.io.stored.profile import BUILT_IN

INTERFERENCE = {
    "exciter": lambda rng, qm: exciter(rng, 2 * qm),
    "exciter of the discharge's size": lambda rng, qm: exciter(rng, qm, first=40),
    "exciter with 4° of jitter": lambda rng, qm: exciter(rng, 1.5 * qm, jitter=4, first=52),
    "twelve pulses": lambda rng, qm: exciter(rng, 3 * qm, lines=12, jitter=1.5),
    "commutation": lambda rng, qm: (
        exciter(rng, 3 * qm, first=25, jitter=2) + exciter(rng, 1.5 * qm, first=37, jitter=2)
    ),
    "dimmer": lambda rng, qm: exciter(rng, 2 * qm, lines=2, jitter=0.4, first=100),
    "inverter": lambda rng, qm: inverter(rng, 1.3 * qm),
    "locked inverter": lambda rng, qm: exciter(rng, 2 * qm, lines=42, jitter=0.3),
    "low noise": lambda rng, qm: noise(rng, 5000, 0.05 * qm, 0.4 * qm),
    "high noise": lambda rng, qm: noise(rng, 300, 0.1 * qm, 2 * qm),
    "rare large noise": lambda rng, qm: noise(rng, 15, 2 * qm, 6 * qm),
    "exciter and noise": lambda rng, qm: exciter(rng, 2 * qm) + noise(rng, 2000, 0, qm / 2),
}


def causes(finding):
    return [candidate["cause"] for candidate in finding["candidates"]]


@pytest.mark.parametrize("source", [void, slot, corona])
@pytest.mark.parametrize("kind", INTERFERENCE)
def test_qm_and_cause_are_those_of_the_discharge(table, diagnosed, source, kind):
    rng = np.random.default_rng(0)
    own = source(rng)
    both = own + INTERFERENCE[kind](rng, own.qm())
    finding = diagnosed(table(both.columns()))
    values = finding["values"]
    assert values["qm"] * 1e12 == pytest.approx(own.qm(), rel=0.1)
    assert values["total_qm"] * 1e12 == pytest.approx(both.qm(), rel=0.01)
    assert values["repetition_rate"] == pytest.approx(len(own.sizes) / 10, rel=0.15)
    assert values["pulse_count"] == len(both.sizes)
    assert values["largest_pulse"] * 1e12 == pytest.approx(np.abs(both.sizes).max())
    assert (causes(finding)[0], values["discharge_sources"]) == (source.__name__, 1)


@pytest.mark.parametrize("kind", INTERFERENCE)
def test_interference_alone_has_no_cause_and_fails_nothing(table, diagnosed, kind):
    pulses = INTERFERENCE[kind](np.random.default_rng(0), 100)
    finding = diagnosed(table(pulses.columns()), "--limit", "20pC")
    assert (finding["candidates"], finding["grade"], finding["values"]["qm"]) == ([], None, None)
    assert finding["details"]["test"]["result"] == "inconclusive"


@pytest.mark.parametrize(("limit", "result"), [(50, "fail"), (150, "inconclusive"), (400, "pass")])
@pytest.mark.parametrize("kind", ["exciter", "twelve pulses", "high noise"])
def test_separation_never_passes_a_bar(table, diagnosed, kind, limit, result):
    rng = np.random.default_rng(1)
    both = void(rng) + INTERFERENCE[kind](rng, 90)
    test = diagnosed(table(both.columns()), "--limit", f"{limit}pC")["details"]["test"]
    assert test["result"] == result


@pytest.mark.parametrize(("first", "size"), [(5, 0.5), (25, 3)])
def test_narrow_corona_is_not_one_of_an_exciter_s_lines(table, diagnosed, first, size):
    rng = np.random.default_rng(0)
    own = corona(rng) + cluster(rng, 90, 7, 60, 200, shape=8)
    finding = diagnosed(table((own + exciter(rng, 200 * size, first=first, jitter=2)).columns()))
    assert finding["values"]["qm"] * 1e12 == pytest.approx(own.qm(), rel=0.05)


def test_an_inverter_is_removed_by_its_clock(table, diagnosed):
    rng = np.random.default_rng(0)
    own = void(rng, shape=1)
    finding = diagnosed(table((own + inverter(rng, 1.2 * own.qm(), 3111)).columns()))
    assert [source["kind"] for source in finding["details"]["sources"]] == ["discharge", "regular"]
    assert finding["values"]["qm"] * 1e12 == pytest.approx(own.qm(), rel=0.04)


def test_pulses_around_the_zero_do_not_lead_a_known_pattern(table, diagnosed):
    rng = np.random.default_rng(0)
    finding = diagnosed(table((corona(rng) + cluster(rng, 355, 15, 600, 90, shape=9)).columns()))
    assert causes(finding)[:2] == ["corona", "unclear"]


def test_two_sources_in_a_list_have_their_own_figures(table, diagnosed):
    rng = np.random.default_rng(0)
    voids, point = void(rng), corona(rng, 40)
    finding = diagnosed(table((voids + point).columns()))
    first, second = finding["details"]["sources"]
    assert (causes(first)[0], causes(second)[0]) == ("void", "corona")
    assert (first["qm"] * 1e12, second["qm"] * 1e12) == pytest.approx(
        (voids.qm(), point.qm()), rel=0.15
    )


def test_corona_that_fires_in_a_fixed_sequence_is_no_converter(table, diagnosed):
    rng = np.random.default_rng(0)
    teeth = [exciter(rng, 40, lines=1, jitter=0.6, first=first) for first in range(245, 300, 6)]
    finding = diagnosed(table(sum(teeth[1:], teeth[0]).columns()))
    assert (causes(finding)[0], finding["values"]["removed_count"]) == ("corona", 0)


def test_a_calibrator_is_measured_over_noise(table, diagnosed):
    injected = Pulses(np.arange(1000) / 100 + 0.001, np.full(1000, 100.0))
    values = diagnosed(table((injected + noise(np.random.default_rng(0), 500, 2, 9)).columns()))
    assert values["values"]["qm"] * 1e12 == pytest.approx(100)
    assert values["values"]["repetition_rate"] == pytest.approx(100, rel=0.01)
    assert values["candidates"] == []


def test_what_was_removed_is_drawn_in_grey(table):
    rng = np.random.default_rng(0)
    path = table((void(rng, per_second=50) + exciter(rng, 200)).columns())
    prpd = creepage.diagnose(creepage.read(path), "discharge").evidence[0]
    sizes = {s.muted: np.median(np.abs(s.y)) * 1e12 for s in prpd.series if s.style == "points"}
    assert sizes == pytest.approx({True: 200, False: 30 * np.log(2) ** (1 / 1.6)}, rel=0.1)


def test_corona_in_both_halves(table, diagnosed):
    finding = diagnosed(table(void(np.random.default_rng(0), centre=88).columns()))
    assert causes(finding)[0] == "corona"


def test_halves_are_not_alike_when_one_holds_most_pulses(table, diagnosed):
    rng = np.random.default_rng(0)
    pulses = cluster(rng, 45, 17, 100, 30) + cluster(rng, 225, 17, 400, 30)
    said = " ".join(diagnosed(table(pulses.columns()))["reasons"])
    assert "alike" not in said
    assert "in the negative half-cycle" in said


def test_a_wrong_reference_leaves_the_cause_unclear(table, diagnosed):
    path = table(slot(np.random.default_rng(0)).columns(lag_deg=-90))
    finding = diagnosed(path)
    assert (causes(finding)[0], "cause_unclear" in finding["flags"]) == ("unclear", True)
    assert causes(diagnosed(path, "--phase-offset", -90))[0] == "slot"


@pytest.mark.parametrize(("ceiling", "result"), [(45, "inconclusive"), (1000, "pass")])
def test_pulses_that_pile_up_are_flagged_and_cannot_pass(table, diagnosed, ceiling, result):
    own = void(np.random.default_rng(0))
    clipped = Pulses(own.times_s, own.sizes.clip(-ceiling, ceiling))
    finding = diagnosed(table(clipped.columns()), "--limit", "500pC")
    assert ("saturated" in finding["flags"]) == (ceiling == 45)
    assert (finding["details"]["test"]["result"], causes(finding)[0]) == (result, "void")


def test_the_borders_are_the_profile_s(table, diagnosed, tmp_path):
    path, text = table(void(np.random.default_rng(0)).columns()), BUILT_IN["stator"].read_text()
    own = tmp_path / "own.toml"
    own.write_text(text.replace("surface_from_deg = 54", "surface_from_deg = 30"))
    assert causes(diagnosed(path, "--profile", own))[0] == "surface"
    start, stop = text.index("[recording.discharge.b"), text.index("[recording.fibre.actions]")
    own.write_text(text[:start] + text[stop:])
    assert causes(diagnosed(path, "--profile", own))[0] == "void"
    own.write_text(text.replace("surface_from_deg = 54", "surface_from_deg = 100"))
    with pytest.raises(UsageError, match="must rise"):
        creepage.diagnose(creepage.read(path), "discharge", profile=own)


def test_findings_of_one_grade_rank_by_the_discharge(table):
    rng = np.random.default_rng(0)
    lists = {"small": void(rng) + exciter(rng, 9000), "large": void(rng, 1200), "mid": slot(rng)}
    paths = [table(pulses.columns("mV"), f"{name}.csv") for name, pulses in lists.items()]
    ranked = worst_first([creepage.diagnose(creepage.read(path), "discharge") for path in paths])
    assert [finding.source for finding in ranked] == [str(paths[n]) for n in (1, 2, 0)]


def test_rare_discharge_shows_above_a_thousand_times_as_much_noise(table, diagnosed):
    rng = np.random.default_rng(0)
    pulses = void(rng, 300, per_second=3, shape=4) + noise(rng, 6000, 15, 30)
    finding = diagnosed(table(pulses.columns()), "--limit", "100pC")
    assert (causes(finding)[0], finding["grade"]) == ("void", "D")


@pytest.mark.parametrize(("per_second", "height"), [(1013, 100), (120, 12)])
def test_a_calibrator_is_measured_despite_sampling_and_noise(per_second, height):
    signal = np.random.default_rng(0).normal(size=400_000)
    signal[(np.arange(0.5, 2 * per_second) * 2e5 / per_second).astype(int)] += height
    recording = creepage.Recording.from_arrays(signal, rate_hz=2e5, unit="pC")
    indicators = creepage.diagnose(recording, "discharge").indicators
    assert indicators["average_current"].value * 1e12 == pytest.approx(
        per_second * height, rel=0.02
    )


def gap(rng, breakdown, residue=0.0, scatter=0.02, size=800):
    """A gap that sparks at `breakdown`, and keeps `residue`; both are shares of the crest."""
    times_s, sparks, held = np.arange(0, 10, 1 / 50 / 720), [], 0.0
    level = breakdown
    for time_s, volts in zip(times_s, np.sin(2 * np.pi * 50 * times_s).tolist(), strict=True):
        if abs(volts - held) >= level:
            sign = np.sign(volts - held)
            sparks.append((time_s, sign * size * level / breakdown))
            held += sign * (breakdown - residue)
            level = breakdown * rng.normal(1, scatter)
    return Pulses(*np.array(sparks).T)


@pytest.mark.parametrize(
    ("breakdown", "residue", "lines"), [(0.8, 0.2, 4), (0.6, 0.0, 4), (0.45, 0, 8)]
)
@pytest.mark.parametrize("beside", ["nothing", "voids", "exciter", "no phase"])
def test_a_gap_that_sparks_at_fixed_phases_is_discharge(
    table, diagnosed, breakdown, residue, lines, beside
):
    rng = np.random.default_rng(0)
    own = gap(rng, breakdown, residue)
    assert len(own.sizes) == pytest.approx(500 * lines, rel=0.01)
    others = {"voids": void(rng), "exciter": exciter(rng, 200, first=40)}
    columns = (own + others[beside] if beside in others else own).columns()
    if beside == "no phase":
        del columns["phase (deg)"]
    finding = diagnosed(table(columns))
    assert (finding["grade"], causes(finding)[0]) == ("B", "floating_part")
    assert finding["values"]["qm"] * 1e12 == pytest.approx(own.qm(), rel=0.02)


def test_the_lines_of_a_gap_fail_once_the_background_is_known(table, diagnosed):
    rng = np.random.default_rng(0)
    test = table(gap(rng, 0.8, 0.2).columns()), "--limit", "100pC"
    quiet = "--background", table(noise(rng, 100, 2, 5).columns(), "quiet.csv")
    results = [diagnosed(*test, *more)["details"]["test"]["result"] for more in ((), quiet)]
    assert results == ["inconclusive", "fail"]


@pytest.mark.parametrize("phases", [(100, 130), (75, 135), (45, 135)])
def test_four_lines_where_no_gap_sparks_are_a_converter_s(table, diagnosed, phases):
    rng = np.random.default_rng(0)
    first, second = (exciter(rng, 300, lines=2, first=phase) for phase in phases)
    assert diagnosed(table((first + second).columns()))["candidates"] == []
