import pytest

HEADER = "asset,time,resistive_current (uA)\n"


def assess(cli, tmp_path, rows):
    (tmp_path / "t.csv").write_text(HEADER + "".join(f"T1,{day},{value}\n" for day, value in rows))
    (assessment,) = cli("assess", tmp_path / "t.csv", "--json").json
    return assessment


@pytest.mark.parametrize("mistyped", ["2091-06-01", "2201-06-01"])
def test_a_mistyped_year_does_not_hide_a_fault(cli, tmp_path, mistyped):
    rows = [(f"{year}-06-01", 100 + year % 3) for year in range(2014, 2022)]
    found = assess(cli, tmp_path, [*rows, (mistyped, 101), ("2022-06-01", 230)])
    assert found["grade"] in ("D", "E") and "future" in found["flags"]


def test_a_steady_series_may_run_past_today(cli, tmp_path):
    found = assess(cli, tmp_path, [(f"{y}-06-01", 100 + y % 3) for y in range(2014, 2200)])
    assert found["grade"] == "A" and "future" not in found["flags"]
