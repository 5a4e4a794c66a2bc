"""A small simulated substation, from its recordings to its report."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from creepage.diagnosis import diagnose_files, make_plan
from creepage.report.findings import finding_entries, finding_rows
from creepage.report.page import Entry, Page, write_page
from creepage.report.spreadsheet import write_csv
from creepage.simulate import simulator

SUBSTATION = {
    "leakage": {
        "line-1-string-a": "healthy",
        "line-1-string-b": "arcing",
        "line-2-string-a": "cracked",
    },
    "ultrasound": {
        "bay-1-post": "healthy",
        "bay-2-clamp": "corona",
        "bay-3-bushing": "tracking",
        "bay-3-breaker": "air_leak",
    },
    "arrester": {"bay-1-arrester-a": "healthy", "bay-1-arrester-b": "moist"},
}
"""For each method, its assets with their true conditions."""


@dataclass(frozen=True)
class Demo:
    page: Page
    report: Path


def run_demo(folder: Path, on_done: Callable[[], None] = lambda: None) -> Demo:
    """Simulate, diagnose and report. `on_done` is called after each method."""
    entries: list[Entry] = []
    failures: list[str] = []
    rows = []
    for method, assets in SUBSTATION.items():
        paths = [
            simulator(method).save(folder / "simulated" / method / asset, condition, seed)
            for seed, (asset, condition) in enumerate(assets.items())
        ]
        run = diagnose_files(make_plan(method), paths, for_report=True, jobs=1)
        entries += finding_entries(run)
        failures += run.failures
        rows += finding_rows(run)
        on_done()
    page = Page(
        title="A simulated substation",
        entries=tuple(entries),
        failures=tuple(failures),
        record={
            f"Simulated as, {method}": "; ".join(
                f"{name}: {truth}" for name, truth in assets.items()
            )
            for method, assets in SUBSTATION.items()
        },
        simulated=True,
    )
    report = folder / "demo-report.html"
    write_page(report, page)
    write_csv(folder / "demo-findings.csv", rows)
    return Demo(page, report)
