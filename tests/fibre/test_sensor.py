import numpy as np
import pytest
from scipy import stats

from creepage.core.errors import CreepageError
from creepage.methods.fibre import Mandrel, search_designs

# The fibre paper's Table 2: peak frequency, then sensitivities relative to the first peak.
TABLE_2 = {
    0.015: (43.10e3, 1, 0.8945, 0.9252),
    0.020: (33.34e3, 0.9819, 0.9179, 0.9393),
    0.025: (27.06e3, 0.9738, 0.9415, 0.9147),
    0.030: (22.73e3, 0.9694, 0.9387, 0.8474),
    0.035: (19.58e3, 0.9668, 0.8978, 0.7607),
}


@pytest.mark.parametrize("radius_m", TABLE_2)
def test_the_papers_table(radius_m):
    mandrel, unit = Mandrel(radius_m, 0.020, 20.0), Mandrel(0.015, 0.020, 20.0).peak_sensitivity
    means = (mandrel.mean_sensitivity(15e3, high_hz) / unit for high_hz in (30e3, 40e3))
    found = (mandrel.peak_frequency_hz, mandrel.peak_sensitivity / unit, *means)
    assert found == pytest.approx(TABLE_2[radius_m], rel=0.025)


@pytest.mark.parametrize(("name", "match"), [("plastic", 0.54), ("rubber", 0.23), ("epoxy", 0.98)])
def test_the_papers_impedance_factors(name, match):
    mandrel = Mandrel(0.025, 0.020, 2.0, name)
    assert mandrel.impedance_match == pytest.approx(match, abs=0.01)


def test_the_response_follows_equations_5_and_6():
    mandrel, winding = Mandrel(0.025, 0.020, 20.0), 0.38 * 72e9 * np.pi * 125e-6**2 * 20
    static = 8 * np.pi**2 * 1.468 * 0.38 * 0.020 * 0.025**2 * 20
    static /= 1550e-9 * (2 * np.pi * 0.025**2 * 25e9 * 0.020 - winding)
    assert mandrel.response([0, mandrel.resonance_hz]) == pytest.approx([static, 1.1 * static])
    sweep = np.arange(20e3, 35e3)
    assert sweep[mandrel.response(sweep).argmax()] == pytest.approx(
        mandrel.peak_frequency_hz, abs=1
    )


@pytest.mark.parametrize(("length_m", "layers"), [(10, 1), (20.2, 2), (30.5, 3)])
def test_the_papers_layers(length_m, layers):
    assert Mandrel(0.025, 0.020, length_m).layers == layers


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0, 0.02, 20), "radius_m"),
        ((0.025, 0.02, 20, "steel"), "none of epoxy"),
        ((0.025, 0.02, 20, "rubber"), "stiffer"),
    ],
)
def test_an_impossible_mandrel(arguments, cause):
    with pytest.raises(CreepageError, match=cause):
        Mandrel(*arguments)


def test_the_search_keeps_to_its_space_and_follows_the_band():
    designs = search_designs((30e3, 60e3), max_radius_m=0.03, max_height_m=0.04)
    assert all(d.mandrel.layers <= 2 and d.mandrel.height_m <= 0.04 for d in designs)
    assert 30e3 < designs[0].mandrel.peak_frequency_hz < 60e3


def test_the_default_design_ties_with_the_papers(cli, tmp_path):
    found = cli("sensor", "design", "--json", "--report", tmp_path / "a.html").json["best"]
    papers = cli("sensor", "design", "--json", "--radius", 25, "--height", 20).json["best"]
    assert (found["material"], found["layers"]) == ("epoxy", 2)
    assert 0.025 <= found["radius_m"] <= 0.030
    assert 1 <= found["merit_rad_per_pa"] / papers["merit_rad_per_pa"] < 1.01


def test_a_long_fibre_is_said_to_limit_the_band(cli):
    assert "too long" in cli("sensor", "design", "--total-length", 2000).stdout
    assert "too long" not in cli("sensor", "design", "--total-length", 1000).stdout


@pytest.mark.parametrize(
    "options", [("--radius", 25), ("--max-radius", 0.035), ("--band-low", 4e4), ("--material", "x")]
)
def test_wrong_design_options(cli, options):
    assert cli("sensor", "design", *options).code == 2


@pytest.fixture
def calibrate(cli, tmp_path):
    def run(text, *options):
        (tmp_path / "bench.csv").write_text(text, "utf-8")
        report = tmp_path / "bench.html"
        return cli(
            "sensor", "calibrate", tmp_path / "bench.csv", "--json", "--report", report, *options
        )

    return run


def test_sensitivity_follows_equation_11(calibrate):
    header = "Frequency (kHz),Fiber (rad),Reference (mV),Reference sensitivity (dB)\n"
    (sweep,) = calibrate(header + "25,1,10,62\n15,0.1,10,60\n35,0.2,200,61\n").json["sensitivity"]
    assert sweep["decibels"] == pytest.approx([80, 102, 61])
    assert (sweep["peak_frequency_hz"], sweep["relative"]) == (25e3, False)


def test_without_the_references_sensitivity_the_result_is_relative(calibrate):
    text = "sensor,frequency (Hz),fibre (rad),reference (V)\na,25000,1,0.1\nb,25000,1,1\n"
    sweeps = calibrate(text).json["sensitivity"]
    assert [(s["sensor"], s["peak_db"], s["relative"]) for s in sweeps] == [
        ("a", 20, True),
        ("b", 0, True),
    ]
    assert calibrate(text, "--reference-db", 55).json["sensitivity"][0]["peak_db"] == 75


def test_linearity_and_noise_agree_with_scipy(calibrate):
    x, y = [0, 5, 10, 15, 20], [0.04, 0.045, 0.041, 0.051, 0.047]
    expected, rows = (
        stats.linregress(x, y),
        "".join(f"{a},{b}\n" for a, b in zip(x, y, strict=True)),
    )
    (line,) = calibrate("drive (V),fibre (rad)\n" + rows).json["linearity"]
    assert line["slope_rad_per_v"] == pytest.approx(expected.slope)
    assert line["r_squared"] == pytest.approx(expected.rvalue**2)
    (noise,) = calibrate("temperature (°C),noise (rad)\n" + rows).json["noise"]
    assert noise["p_value"] == pytest.approx(expected.pvalue)
    assert not noise["depends_on_temperature"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("drive (V),fibre (rad)\n5,0.1\n", "three or more different drives, not 1"),
        ("drive,fibre (rad)\n1,1\n2,2\n3,3\n", "states no unit"),
        ("frequency (Hz),fibre (rad),reference (V)\n100,1,0\n", "line 2"),
        ("a,b\n1,2\n", "holds no sensor test"),
    ],
)
def test_a_wrong_bench_table(calibrate, text, cause):
    result = calibrate(text)
    assert result.code == 1
    assert cause in result.stderr
