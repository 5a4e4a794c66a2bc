"""The pages' templates, which share the report's macros, figures and styles."""

from collections.abc import Sequence

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from creepage.core.evidence import Evidence
from creepage.core.grade import Grade
from creepage.core.units import format_quantity
from creepage.fleet.clock import iso
from creepage.report.figures import figure
from creepage.report.page import _audio_url

environment = Environment(
    loader=ChoiceLoader([PackageLoader("creepage.fleet.web"), PackageLoader("creepage.report")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.filters |= {
    "figure": figure,
    "quantity": format_quantity,
    "audio_url": _audio_url,
    "kind": lambda evidence: type(evidence).__name__,
    "when": lambda time: (iso(time) if isinstance(time, int) else time)[:16].replace("T", " "),
}
environment.globals["LABELS"] = {grade.value: f"{grade} {grade.label}" for grade in Grade} | {
    "none": "no grade",
    "stale": "stale",
}
_EVIDENCE = environment.from_string('{% from "evidence.html" import show %}{{ show(pieces) }}')


def render_evidence(pieces: Sequence[Evidence]) -> str:
    return _EVIDENCE.render(pieces=pieces)
