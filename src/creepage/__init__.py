"""Diagnose high-voltage insulation from the files that instruments already save."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from creepage.core.errors import CreepageError
from creepage.core.version import __version__

if TYPE_CHECKING:
    from creepage.assessment import assess_table
    from creepage.core.finding import Finding
    from creepage.core.grade import Grade
    from creepage.core.recording import Recording
    from creepage.diagnosis import diagnose, diagnose_all
    from creepage.io import read

__all__ = [
    "CreepageError",
    "Finding",
    "Grade",
    "Recording",
    "__version__",
    "assess_table",
    "diagnose",
    "diagnose_all",
    "read",
]

# Imported on first use, so that `creepage --help` loads no numerical library.
_HOMES = {
    "Finding": "creepage.core.finding",
    "Grade": "creepage.core.grade",
    "Recording": "creepage.core.recording",
    "assess_table": "creepage.assessment",
    "diagnose": "creepage.diagnosis",
    "diagnose_all": "creepage.diagnosis",
    "read": "creepage.io",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'creepage' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
