"""One self-contained HTML page, for any result."""

import base64
import io
import wave
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from importlib.resources import files
from pathlib import Path

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from creepage.core.evidence import Audio, Evidence
from creepage.core.finding import Candidate, Indicator
from creepage.core.grade import Grade, urgency
from creepage.core.prediction import Prediction
from creepage.core.units import format_quantity
from creepage.core.version import __version__
from creepage.io.output import write_text
from creepage.report.figures import figure


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One graded thing: a finding, or an asset."""

    title: str
    kind: str
    grade: Grade | None
    summary: str
    action: str
    reasons: tuple[str, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    indicators: Mapping[str, Indicator] = field(default_factory=dict)
    flags: tuple[str, ...] = ()
    prediction: Prediction | None = None
    evidence: tuple[Evidence, ...] = ()
    record: Mapping[str, str] = field(default_factory=dict)
    """What it takes to repeat the result: input hashes, profile."""


@dataclass(frozen=True, kw_only=True)
class Page:
    """`entries` are listed worst first. `evidence` stands on its own, after them."""

    title: str
    intro: tuple[str, ...] = ()
    entries: tuple[Entry, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    failures: tuple[str, ...] = ()
    record: Mapping[str, str] = field(default_factory=dict)
    """Settings and input hashes that hold for the whole page."""
    simulated: bool = False


def template_environment(*packages: str) -> Environment:
    """The report's templates and filters, behind the templates of `packages`."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "creepage.report")]),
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
    }
    return environment


def write_page(path: Path, page: Page) -> None:
    entries = sorted(page.entries, key=lambda entry: -urgency(entry.grade))
    template = template_environment().get_template("page.html")
    text = template.render(
        page=page,
        entries=entries,
        counts=Counter(entry.grade for entry in entries),
        version=__version__,
        written=f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}",
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )
    write_text(path, text)


def _audio_url(audio: Audio) -> str:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as clip:
        clip.setparams((1, 2, audio.rate_hz, 0, "NONE", ""))
        clip.writeframes((np.clip(audio.samples, -1, 1) * 32767).astype(np.int16).tobytes())
    return "data:audio/wav;base64," + base64.b64encode(buffer.getvalue()).decode()
