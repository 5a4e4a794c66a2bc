"""What pages and the terminal say, and that they say it without code names."""

import ast
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from visible import code_names, visible_text

import creepage
from creepage.core.labels import measure_label, without_flags
from creepage.core.recording import Recording
from creepage.methods import METHODS
from creepage.report.assessments import assessment_entries, work_list_page
from creepage.report.page import write_page
from creepage.simulate import leakage

SOURCE = Path(creepage.__file__).parent


def said(report):
    return " ".join(visible_text(report.read_text("utf-8")).split())


def test_the_check_finds_each_kind_of_code_name():
    page = (
        "<p>surge_peak, pass --rate, in /home/ann/a.csv; 5 pC/V <code>--fine</code> my_bar</p>"
        '<script type="application/json">{"name": "qm_rise", "x": ["total_rise"]}</script>'
    )
    found = ["--rate", "/home/ann/a.csv", "qm_rise", "surge_peak", "total_rise"]
    assert code_names(page, ["my_bar"]) == found


def test_the_demo_has_no_code_names(demo_report):
    assert code_names(demo_report.read_text("utf-8")) == []


@pytest.mark.parametrize("method", METHODS)
def test_nor_have_other_methods_files_and_failures(cli, demo_report, tmp_path, method):
    (folder := tmp_path / "some where").mkdir()
    (folder / "bare.csv").write_text("\n".join(map(str, np.sin(np.arange(500)))))
    (folder / "flat.csv").write_text(
        "time (s),x (mA)\n" + "".join(f"{n / 1e4},0\n" for n in range(9000))
    )
    others = demo_report.parent / "simulated" / "arrester"
    run = cli("diagnose", method, folder, others, "--report", report := tmp_path / "out.html")
    assert run.code == 1 and "bare.csv" in said(report) and tmp_path.name not in said(report)
    assert code_names(report.read_text("utf-8")) == []


def test_nor_has_a_work_list_with_what_was_learned(cli, demo_report, tmp_path):
    table, report = demo_report.parent / "simulated/arrester-readings.csv", tmp_path / "out.html"
    assert cli("assess", table, "--learn", tmp_path / "learned.json", "--report", report).code == 0
    assert code_names(report.read_text("utf-8")) == []


def test_nor_have_the_shared_histories(shared, tmp_path):
    for table in sorted((shared / "cases/histories").glob("*.csv")):
        work = creepage.assess_table(table)
        write_page(report := tmp_path / "out.html", work_list_page(work))
        assert code_names(report.read_text("utf-8"), [a.asset for a in work.assessments]) == []


def test_every_flag_that_a_method_or_a_reader_names_can_be_spelt():
    trees = [
        ast.parse(path.read_text("utf-8"))
        for package in ("core", "io", "dsp", "methods")
        for path in (SOURCE / package).rglob("*.py")
    ]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    usage = [c for c in calls if getattr(c.func, "id", "") in ("UsageError", "option", "_size")]
    unshown = {node for call in usage for node in ast.walk(call)}
    unshown |= {node.value for node in nodes if isinstance(node, ast.Expr)}
    texts = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in unshown]
    sentences = [t for t in texts if isinstance(t, str) and re.search(r" --[a-z]", t)]
    assert len(sentences) > 80
    assert [t for t in map(without_flags, sentences) if re.search(r" --[a-z]", t)] == []


@pytest.mark.parametrize(
    ("text", "spelt"),
    [
        ("If it is DC, pass --mains 0.", "If it is DC, give the mains frequency as 0."),
        ("Stop. --voltage removes it.", "Stop. The voltage channel removes it."),
        ("a wrong --rate", "a wrong sample rate"),
        ("bar --rate.csv, crack --deep", "bar --rate.csv, crack --deep"),
    ],
)
def test_a_setting_is_spelt_and_a_users_dashes_stay(text, spelt):
    assert without_flags(text) == spelt


@pytest.mark.parametrize("method", METHODS)
def test_no_two_indicators_of_a_method_share_a_label(method):
    names = METHODS[method].package.INDICATORS
    assert len({measure_label(name, method) for name in names}) == len(names)


@pytest.mark.parametrize(
    ("peak_a", "headline"),
    [
        (0.2, "The surge current is 200 mA against a limit of 150 mA, possibly from a wet"),
        (0.14998, "The surge current is 150 mA against a limit of 50 mA"),
        (0.15002, "The surge current is 150.02 mA against a limit of 150 mA"),
        (0.0005, "No limit is reached: the current peaks at 500 µA."),
    ],
)
def test_a_finding_opens_with_what_decides_it(peak_a, headline):
    current = peak_a * np.sin(2 * np.pi * np.arange(10_000) / 200)
    finding = creepage.diagnose(Recording.from_arrays(current, rate_hz=1e4, unit="A"), "leakage")
    assert finding.headline.startswith(headline)


def test_the_terminal_uses_the_labels(cli, tmp_path):
    text = cli("diagnose", "leakage", path := leakage.save(tmp_path / "a", "arcing", 1)).stdout
    assert "Third-harmonic share" in text and "Within 30 days" in text
    assert code_names(text.replace(str(path), "")) == []


@pytest.fixture(scope="module")
def machine():
    """Phase W leaves the others two years before the end, and doubles in its last year."""
    days = pd.date_range("2019-01-01", "2024-01-01", freq="QS").strftime("%Y-%m-%d")
    levels = {"U": [100] * 21, "V": [80] * 21, "W": [100] * 12 + [200] * 5 + [400] * 4}
    rows = [
        (f"G1-{phase}", "stator", "G1", phase, day, value + n % 2, None)
        for phase, values in levels.items()
        for n, (day, value) in enumerate(zip(days, values, strict=True))
    ]
    names = ["asset", "kind", "bay", "phase", "time", "Qm- (mV)", "outcome"]
    table = pd.DataFrame(rows, columns=names)
    table.loc[len(table) - 3, "outcome"] = "B"
    return {entry.title: entry for entry in assessment_entries(creepage.assess_table(table))}


def test_an_asset_is_told_in_the_users_header_with_each_comparison_once(machine):
    entry = machine["G1-W"]
    assert re.match(r"Qm- is 400 mV, 4\.\d+ times .* high for about 24 months\.", entry.headline)
    assert entry.place.startswith("machine")
    assert len(entry.comparisons) == 2 and not any("400 mV" in text for text in entry.remarks)


def test_an_asset_stands_beside_its_phases_its_last_year_and_its_events(machine):
    numbers = {name: number.value for name, number in machine["G1-W"].numbers.items()}
    assert numbers["Against a year before"] == pytest.approx(2)
    assert numbers["Against peers"] == pytest.approx(400 / 100)
    assert machine["G1-V"].numbers["Against peers"].value == pytest.approx(80 / 250)
    plot, table = machine["G1-W"].evidence()
    assert plot.marks == (("Inspected: B", np.datetime64("2023-07-01")),)
    assert np.size(plot.series[0].y) == 42
    assert [row[:2] for row in table.rows] == [
        ("G1-U", "100 mV"),
        ("G1-V", "80 mV"),
        ("G1-W", "400 mV"),
    ]


def test_two_visits_are_drawn_on_one_scale_with_their_ratio(cli, tmp_path):
    times_s = np.arange(5000) / 5000
    for day, peak_ma in (("2023-05-02", 10), ("2024-05-06", 30)):
        table = np.c_[times_s, peak_ma * np.sin(100 * np.pi * times_s)]
        options = {"delimiter": ",", "header": "time (s),current (mA)", "comments": ""}
        np.savetxt(tmp_path / f"tower {day}.csv", table, **options)
    cli("diagnose", "leakage", tmp_path, "--report", report := tmp_path / "out.html")
    assert (
        "tower, visit by visit 2023-05-02 B watch 10 mA 2024-05-06 B watch 30 mA · 3.00×"
        in said(report)
    )
    tiles = re.search(r'class="tiles">.*?<figcaption', report.read_text("utf-8"), re.DOTALL)[0]
    heights = [
        np.ptp([*map(float, re.findall(r"\d+\.\d", svg))])
        for svg in re.findall("<svg.*?</svg>", tiles)
    ]
    assert heights[1] / heights[0] == pytest.approx(3, rel=0.05)


def test_the_pages_of_a_calibration_and_a_sensor_have_no_code_names(cli, tmp_path):
    (points := tmp_path / "points.csv").write_text("charge (pC),amplitude (V)\n50,0.1\n100,0.2\n")
    for line in (("calibrate", points, "--out", tmp_path / "cal.json"), ("sensor", "design")):
        assert cli(*line, "--report", report := tmp_path / f"{line[0]}.html").code == 0
        assert code_names(report.read_text("utf-8")) == []
