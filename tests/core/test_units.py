import pytest

from creepage import CreepageError
from creepage.core.units import format_quantity, parse_unit, require_unit


@pytest.mark.parametrize(
    ("spelling", "base", "factor"),
    [
        ("mA", "A", 1e-3),
        ("MA", "A", 1e-3),
        (" u A ", "A", 1e-6),
        ("\N{MICRO SIGN}A", "A", 1e-6),
        ("\N{GREEK SMALL LETTER MU}A", "A", 1e-6),
        ("pc", "C", 1e-12),
        ("pA", "A", 1e-12),
        ("Pa", "Pa", 1),
        ("KV", "V", 1e3),
        ("Volts", "V", 1),
        ("mhz", "Hz", 1e6),
        ("ms", "s", 1e-3),
        ("%", "1", 0.01),
    ],
)
def test_units_are_read_as_the_trade_types_them(spelling, base, factor):
    unit = parse_unit(spelling)
    assert (unit.base, unit.factor) == (base, factor)


@pytest.mark.parametrize(("spelling", "value"), [("°C", 100), ("degF", 212), ("K", 373.15)])
def test_water_boils_alike_on_every_scale(spelling, value):
    unit = parse_unit(spelling)
    assert value * unit.factor + unit.offset == pytest.approx(373.15)


@pytest.mark.parametrize(
    ("spelling", "message"),
    [(None, "states no unit"), ("MV", "ambiguous"), ("furlong", "unknown"), ("mA", "convert to V")],
)
def test_a_unit_is_never_guessed(spelling, message):
    with pytest.raises(CreepageError, match=f"here.*{message}.*pass it"):
        require_unit(spelling, "V", place="here", remedy="pass it")


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.010493, "A", "10.49 mA"),
        (-1e-10, "C", "-100 pC"),
        (0.99999e-3, "A", "1 mA"),
        (0.99996, "rad", "1 rad"),
        (0, "A", "0 A"),
        (7200, "s", "7200 s"),
        (123456, "1", "123,456"),
        (None, "A", "not measured"),
    ],
)
def test_quantities_are_shown_with_a_prefix(value, unit, text):
    assert format_quantity(value, unit) == text
