import numpy as np
import pytest
from pulse_lists import exciter, noise, slot

EDGES = np.arange(0, 1001, 25), np.arange(0, 361, 5)


@pytest.fixture(scope="module")
def own():
    return slot(np.random.default_rng(0))


@pytest.fixture(scope="module")
def counts(own):
    rng = np.random.default_rng(1)
    pulses = own + exciter(rng, 800) + noise(rng, 2000, 0, 60)
    return np.histogram2d(np.abs(pulses.sizes), pulses.phases, EDGES)[0].astype(int)


def written(tmp_path, rows):
    path = tmp_path / "pattern.csv"
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def labelled(corner, top, side, body):
    return [[corner, *top], *([label, *row] for label, row in zip(side, body, strict=True))]


SIZES, PHASES = EDGES[0][:-1], EDGES[1][:-1]
TEN_S, BARE = ("--duration", 10), ("--rows", "pattern", "--duration", 10, "--unit", "mV")
LAYOUTS = {
    "lower edges": (lambda c: labelled("Magnitude (mV)", PHASES, SIZES, c), TEN_S),
    "middles": (lambda c: labelled("mV", PHASES + 2.5, SIZES + 12.5, c), TEN_S),
    "rates": (lambda c: labelled("Magnitude (mV)", PHASES, SIZES, c / 10), ()),
    "largest first": (lambda c: labelled("q [mV]", PHASES, SIZES[::-1], c[::-1]), TEN_S),
    "phase down": (lambda c: labelled("Phase (deg) / Magnitude (mV)", SIZES, PHASES, c.T), TEN_S),
    "empty corner": (lambda c: labelled("", PHASES, SIZES, c), (*TEN_S, "--unit", "mV")),
    "units in labels": (
        lambda c: labelled("", [f"{p}°" for p in PHASES], [f"{s}-{s + 25} mV" for s in SIZES], c),
        TEN_S,
    ),
    "bare": (lambda c: c, (*BARE, "--scale", 25)),
    "phases only": (lambda c: [PHASES, *c], (*BARE, "--scale", 25)),
    "numbered columns": (lambda c: [range(72), *c], (*BARE, "--scale", 25)),
    "named columns": (lambda c: [[f"bin{n}" for n in range(72)], *c], (*BARE, "--scale", 25)),
    "magnitudes only": (lambda c: np.column_stack([SIZES, c]), BARE),
    "a row a cell": (
        lambda c: [
            ("phase (deg)", "amplitude (mV)", "count"),
            *((PHASES[j] + 2.5, SIZES[i] + 12.5, c[i, j]) for i, j in np.argwhere(c)),
        ],
        TEN_S,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_pattern_reads_as_the_pulses_that_it_counts(tmp_path, diagnosed, own, counts, layout):
    rows, options = LAYOUTS[layout]
    finding = diagnosed(written(tmp_path, rows(counts)), *options)
    values = finding["values"]
    assert values["pulse_count"] == counts.sum()
    assert values["qm_negative_half"] * 1e3 == pytest.approx(own[own.phases > 180].qm(), rel=0.03)
    assert finding["details"]["sources"][0]["measures"]["centre_deg"] == pytest.approx(45, abs=1)
    assert finding["candidates"][0]["cause"] == "slot"
    assert set(finding["flags"]) <= {
        "phase_lines",
        "regular_pulses",
        "uncalibrated",
        "rates_assumed",
    }


def test_a_thinned_pattern_keeps_its_qm(tmp_path, diagnosed, own, counts):
    path = written(tmp_path, labelled("mV", PHASES, SIZES, counts * 100))
    values = diagnosed(path, "--duration", 1000)["values"]
    assert values["pulse_count"] == 100 * counts.sum()
    assert values["qm"] * 1e3 == pytest.approx(own.qm(), rel=0.03)


def test_counts_give_no_rate_and_no_verdict(tmp_path, diagnosed, counts):
    finding = diagnosed(written(tmp_path, labelled("pC", PHASES, SIZES, counts)), "--limit", "5nC")
    assert finding["details"]["test"]["result"] == "inconclusive"
    for name, need in (
        ("qm", "--duration"),
        ("average_current", "--duration"),
        ("largest_repeated", "time"),
    ):
        assert finding["values"][name] is None
        assert need in finding["indicators"][name]["note"]


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (lambda c: c, (), "--rows pattern"),
        (lambda c: c - 1, ("--rows", "pattern"), "none negative"),
        (
            lambda c: labelled("Magnitude (mV)", ["", *PHASES[1:]], SIZES, c),
            ("--rows", "pattern"),
            "complete",
        ),
        (lambda c: labelled("Level (dBm)", PHASES, SIZES, c), (), "linear"),
    ],
)
def test_a_doubtful_pattern_names_the_cause(cli, tmp_path, counts, rows, options, cause):
    done = cli("diagnose", "discharge", written(tmp_path, rows(counts)), *options)
    assert (done.code, cause in done.stderr) == (1, True)


def test_an_empty_pattern_is_not_healthy(tmp_path, diagnosed, counts):
    finding = diagnosed(written(tmp_path, 0 * counts), "--rows", "pattern")
    assert (finding["grade"], finding["flags"]) == (None, ["silent"])


@pytest.mark.parametrize("header", [("amplitude (mV)", "phase (deg)"), None])
def test_a_list_without_times(tmp_path, diagnosed, own, header):
    rows = np.column_stack([own.sizes, own.phases]).round(3)
    path = written(tmp_path, [header, *rows] if header else rows)
    finding = diagnosed(path, "--unit", "mV")
    assert (finding["candidates"][0]["cause"], finding["values"]["qm"]) == ("slot", None)
    assert ("phase_assumed" in finding["flags"]) == (header is None)
    timed = diagnosed(path, "--unit", "mV", "--duration", 10)["values"]
    assert timed["qm"] * 1e3 == pytest.approx(own.qm(), rel=1e-3)
    assert timed["repetition_rate"] == pytest.approx(1000)


def test_a_one_point_calibration(cli, table, tmp_path, diagnosed, own):
    point = table({"charge (pC)": [500], "amplitude (V)": [2]}, "point.csv")
    done = cli(
        "calibrate", point, "--out", tmp_path / "cal.json", "--report", tmp_path / "cal.html"
    )
    assert "250 pC/V" in done.stdout
    finding = diagnosed(table(own.columns("mV")), "--calibration", tmp_path / "cal.json")
    assert finding["values"]["qm"] * 1e12 == pytest.approx(own.qm() / 4, rel=1e-3)
    assert "calibration_one_point" in finding["flags"]


@pytest.mark.parametrize("corner", ["", "mV"])
@pytest.mark.parametrize("damage", ["#REF!", "#N/A", ""])
def test_a_pattern_with_a_damaged_phase_label_is_not_read_from_zero(cli, tmp_path, corner, damage):
    labels = [str(phase) for phase in range(-175, 180, 10)]
    labels[7] = damage
    counts = np.random.default_rng(0).poisson(3, (20, 36))
    rows = [[corner, *labels], *([10 * n + 5, *row] for n, row in enumerate(counts))]
    (path := tmp_path / "matrix.csv").write_text(
        "".join(",".join(map(str, r)) + "\n" for r in rows)
    )
    assert cli("diagnose", "discharge", path, "--rows", "pattern").code == 1
