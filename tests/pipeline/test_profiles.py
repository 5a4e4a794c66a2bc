import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signals import diagnose, phase_of

from creepage import CreepageError, Grade
from creepage.assess.scores import grade_rank, score_by_limits
from creepage.diagnosis import make_plan
from creepage.methods import METHODS

CURRENT = 0.02 * np.sin(phase_of())
LIMITS = "limits = { B = 5, C = 50, D = 150, E = 250 }"


@pytest.fixture
def edited(cli, tmp_path):
    def edit(old, new):
        text = cli("profile", "insulator").stdout
        assert old in text
        (tmp_path / "site.toml").write_text(text.replace(old, new, 1), encoding="utf-8-sig")
        return tmp_path / "site.toml"

    return edit


@pytest.mark.parametrize("method", METHODS)
def test_each_built_in_profile_limits_only_real_indicators(method):
    assert make_plan(method).profile.recording[method].rules


def test_an_edited_copy_changes_the_grade_and_is_named(edited):
    finding = diagnose("leakage", CURRENT, profile=edited(LIMITS, "limits = { B = 1, E = 10 }"))
    assert (diagnose("leakage", CURRENT).grade, finding.grade) == ("B", "E")
    assert "site.toml" in finding.reasons[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (LIMITS, "limits = { B = 50, C = 5 }", "must rise"),
        (LIMITS, "limts = { B = 5 }", "limts"),
        (LIMITS, "limits = { B = 5", "TOML"),
        ('indicator = "peak"', 'indicator = "peek"', '"peek"'),
        ('unit = "mA"', 'unit = "mV"', "does not convert"),
        ('unit = "mA"', "", "does not convert"),
    ],
)
def test_a_faulty_profile_is_refused_with_its_cause(edited, old, new, message):
    with pytest.raises(CreepageError, match=message):
        diagnose("leakage", CURRENT, profile=edited(old, new))


@given(
    grades=st.sets(st.sampled_from(list(Grade)[1:]), min_size=1),
    edges=st.lists(st.integers(-50, 50), min_size=4, max_size=4, unique=True),
    value=st.integers(-60, 60),
)
def test_the_grade_is_the_last_whose_limit_is_reached(grades, edges, value):
    limits = {g: edge * 1e-6 for g, edge in zip(sorted(grades), sorted(edges), strict=False)}
    reached = max((g for g, limit in limits.items() if value * 1e-6 >= limit), default=Grade.A)
    assert grade_rank(score_by_limits(value * 1e-6, limits)) == reached.rank
