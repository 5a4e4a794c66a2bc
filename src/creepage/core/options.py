"""Settings declared once, for Python callers and the command line alike."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from creepage.core.errors import UsageError


def option(
    default: Any, flag: str, help: str, *, metavar: str | None = None, positive: bool = False
) -> Any:
    """A field of an `Options` dataclass that the command line offers as `flag`."""
    described = {"flag": flag, "help": help, "metavar": metavar, "positive": positive}
    return field(default=default, metadata=described)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of every group of settings. Numbers must be finite."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, flag = getattr(self, setting.name), setting.metadata.get("flag", setting.name)
            if isinstance(value, float) and not math.isfinite(value):
                raise UsageError(f"{flag} must be a finite number, not {value}.")
            if value is not None and setting.metadata.get("positive") and not value > 0:
                raise UsageError(f"{flag} must be above zero, not {value}.")

    def given(self) -> dict[str, str]:
        """The settings that differ from their defaults, by flag, for a report to repeat."""
        return {
            setting.metadata.get("flag", setting.name): str(getattr(self, setting.name))
            for setting in fields(self)
            if getattr(self, setting.name) != setting.default
        }


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """What a file may leave unsaid. Each of these overrides what the file states."""

    rate_hz: float | None = option(None, "--rate", "Sample rate.", metavar="HZ", positive=True)
    channel: str | int | None = option(
        None, "--channel", "The signal, as `inspect` lists it.", metavar="NAME|N"
    )
    unit: str | None = option(None, "--unit", "Unit of the signal, after --scale.", metavar="UNIT")
    scale: float | None = option(
        None, "--scale", "Multiply the signal by a probe or shunt factor.", metavar="K"
    )
    voltage: str | int | None = option(
        None, "--voltage", "The channel with the test voltage.", metavar="NAME|N"
    )
    voltage_unit: str | None = option(
        None, "--voltage-unit", "Unit of the voltage channel.", metavar="UNIT"
    )
    mains_hz: float | None = option(
        None, "--mains", "Nominal mains frequency; 0 for DC. Found if not given.", metavar="HZ"
    )
    encoding: str | None = option(None, "--encoding", "Encoding of a text file.", metavar="NAME")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale == 0:
            raise UsageError("--scale must not be zero.")
        if self.mains_hz is not None and self.mains_hz < 0:
            raise UsageError(f"--mains must be 0 (DC) or above, not {self.mains_hz}.")
