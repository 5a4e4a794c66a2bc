"""The options of the discharge method."""

import re
from dataclasses import dataclass
from pathlib import Path

from creepage.core.errors import InputError, UsageError
from creepage.core.options import Options, option
from creepage.core.units import parse_unit
from creepage.methods.discharge.clustering import MOST_SOURCES

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?"
_QUANTITY = re.compile(rf"\s*({_NUMBER})\s*([^\d\s.,].*?)?\s*")
_WINDOW = re.compile(rf"\s*(-?{_NUMBER})\s*[-–:]\s*(-?{_NUMBER})\s*")
_QUANTITIES = {
    "threshold": "--threshold",
    "gate_below": "--gate-below",
    "gate_above": "--gate-above",
    "limit": "--limit",
    "limit_voltage": "--limit-voltage",
    "test_voltage": "--test-voltage",
    "inception_level": "--inception-level",
}


def _size(flag: str, help: str) -> str | None:
    described: str | None = option(None, flag, help, metavar="SIZE")
    return described


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    """A size is text with its unit, such as "100 pC" or "20 mV"."""

    calibration: Path | None = option(
        None, "--calibration", "A record from `creepage calibrate`.", metavar="FILE"
    )
    calibrator_percent: float = option(
        5.0,
        "--calibrator-uncertainty",
        "Of the calibrator's charge, at 95%.",
        metavar="PERCENT",
        positive=True,
    )
    background: Path | None = option(
        None, "--background", "A record of the same circuit without discharge.", metavar="FILE"
    )
    limit: str | None = _size("--limit", "Pass or fail against this magnitude, such as 100pC.")
    limit_voltage: str | None = _size(
        "--limit-voltage", "The limit holds up to here, such as 11kV."
    )
    test_voltage: str | None = _size(
        "--test-voltage", "The steady voltage that you applied, where it was not recorded."
    )
    inception_level: str | None = _size(
        "--inception-level", "The magnitude that marks inception; by default the limit, if any."
    )
    threshold: str | None = _size("--threshold", "The least pulse; by default six times the noise.")
    gate_phase: str | None = option(
        None, "--gate-phase", "Remove these phases, such as 10-25,190-205.", metavar="DEGREES"
    )
    gate_below: str | None = _size("--gate-below", "Remove smaller pulses.")
    gate_above: str | None = _size("--gate-above", "Remove larger pulses.")
    phase_offset_deg: float = option(
        0.0, "--phase-offset", "Add this to the reference's phase.", metavar="DEGREES"
    )
    start_phase_deg: float | None = option(
        None,
        "--start-phase",
        "The voltage's phase at the first sample.",
        metavar="DEGREES",
    )
    voltage_scale: float = option(
        1.0, "--voltage-scale", "The ratio of the voltage divider.", metavar="K", positive=True
    )
    source_count: int | None = option(
        None,
        "--sources",
        "Split by pulse shape into this many sources; found if not given.",
        metavar="N",
    )
    rows: str | None = option(
        None,
        "--rows",
        "What a table's rows are; found if not given.",
        metavar="samples|pulses|pattern",
    )
    duration_s: float | None = option(
        None,
        "--duration",
        "How long a list or a pattern was recorded.",
        metavar="SECONDS",
        positive=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _QUANTITIES:
            self.stated(name)
        if sum((stop - start) for start, stop in self.phase_windows()) >= 360:
            raise UsageError(f'--gate-phase "{self.gate_phase}" removes the whole cycle.')
        if self.rows not in (None, "samples", "pulses", "pattern"):
            raise UsageError(f'--rows must be samples, pulses or pattern, not "{self.rows}".')
        if self.source_count is not None and not 1 <= self.source_count <= MOST_SOURCES:
            raise UsageError(f"--sources must be 1 to {MOST_SOURCES}, not {self.source_count}.")
        if self.limit_voltage and not self.limit:
            raise UsageError("--limit-voltage needs --limit.")
        if (stated := self.stated("test_voltage")) and stated[1] != "V":
            raise UsageError(f'--test-voltage must be like 11kV, not "{self.test_voltage}".')

    def stated(self, name: str) -> tuple[float, str] | None:
        """A size in SI, with its unit; "" where it has none."""
        if (text := getattr(self, name)) is None:
            return None
        found = _QUANTITY.fullmatch(str(text))
        if not found or not float(found[1]):
            raise UsageError(
                f'{_QUANTITIES[name]} must be a size above zero, such as 100pC, not "{text}".'
            )
        unit = parse_unit(found[2])
        return (
            (float(found[1]) * unit.factor, unit.base)
            if unit
            else (float(found[1]), found[2] or "")
        )

    def size(self, name: str, unit: str, source: str) -> float | None:
        """A size that must be in the same unit as what it is compared with."""
        if (stated := self.stated(name)) is None:
            return None
        if stated[1] != unit:
            actual = f"are in {unit}" if unit else "have no unit"
            remedy = "give it in their unit"
            if stated[1] == "C":
                remedy += ", or pass --calibration" if unit else ", or pass --unit or --calibration"
            raise InputError(
                f'{source}: {_QUANTITIES[name]} is "{getattr(self, name)}", but the values that '
                f"it is compared with {actual}; {remedy}."
            )
        return stated[0]

    def phase_windows(self) -> tuple[tuple[float, float], ...]:
        """Start and stop of each gate; a stop may pass 360."""
        windows = []
        for text in self.gate_phase.split(",") if self.gate_phase is not None else ():
            found = _WINDOW.fullmatch(text)
            start, stop = map(float, found.groups()) if found else (0, 0)
            if start == stop or max(abs(start), abs(stop)) > 360:
                raise UsageError(
                    "--gate-phase takes windows within 360°, such as 10-25,350-5, "
                    f'not "{self.gate_phase}".'
                )
            windows.append((start % 360, start % 360 + ((stop - start) % 360 or 360)))
        return tuple(windows)
