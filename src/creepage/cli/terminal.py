"""Printing. Nothing given here is read as markup or as a control sequence."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from creepage.core.grade import Grade
from creepage.core.text import printable

_GRADE_STYLES = dict(
    zip(Grade, ("green", "cyan", "yellow", "dark_orange", "bold red"), strict=True)
)


def print_json(document: Any) -> None:
    typer.echo(json.dumps(document, indent=2, allow_nan=False))


def say(*parts: str | Text, style: str = "", stderr: bool = False) -> None:
    """One line, left to the terminal to wrap."""
    Console(stderr=stderr).print(Text.assemble(*map(_text, parts), style=style), soft_wrap=True)


def grade_text(grade: Grade | None) -> Text:
    if grade is None:
        return Text("no grade", "magenta")
    return Text(f"{grade} {grade.label}", _GRADE_STYLES[grade])


def print_table(header: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(_text(title), overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    if (console := Console()).is_terminal:
        console.print(table)
        return
    # A pipe has no width, and folded cells would defeat grep.
    for line in console.render_lines(table, console.options.update_width(1000), pad=False):
        typer.echo("".join(segment.text for segment in line).rstrip())


def _text(part: str | Text) -> Text:
    return part if isinstance(part, Text) else Text(printable(part))
