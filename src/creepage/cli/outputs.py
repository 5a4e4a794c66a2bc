"""Keeping an output from replacing the user's data."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from creepage.core.errors import UsageError

_OUTPUTS = ("csv", "report", "out")
_OUR_TABLE = re.compile(rb'\xef\xbb\xbf"(source","(method|label|flags)|recipe|asset","grade)",')
"""How `write_csv` begins each of our tables. One that a spreadsheet saved again may hold edits."""


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Stop before any work if an output would replace an input or another output."""
    taken = {path.resolve() for path in inputs}
    for output in filter(None, outputs):
        if output.resolve() in taken:
            raise UsageError(f"{output} is also an input or another output; choose another name.")
        taken.add(output.resolve())


def protect_files(arguments: Mapping[str, Any]) -> None:
    """Any file that an argument names is an input, be it a profile, a model or a mapping."""
    outputs = {name: arguments[name] for name in _OUTPUTS if arguments.get(name)}
    given = (value for name, value in arguments.items() if name not in _OUTPUTS)
    values = (item for value in given for item in (value if isinstance(value, list) else [value]))
    refuse_overwriting(outputs.values(), (Path(v) for v in values if isinstance(v, str | Path)))
    for name, path in outputs.items():
        if _holds_measurements(path):
            raise UsageError(
                f"--{name} would replace {path}, which holds data that is not a result of "
                "Creepage; choose another name, or delete it first."
            )


def _holds_measurements(path: Path) -> bool:
    """With its name forgotten, `--csv *.csv` would write over the first recording."""
    with suppress(OSError):
        if not path.is_file():
            return False
        from creepage.io.registry import SUFFIXES

        with path.open("rb") as file:
            start = file.read(4096).strip()
        rows = b"\n" in start or b"\0" in start or len(start) > 1000
        ours = _OUR_TABLE.match(start) or b"creepage-calibration" in start[:60]
        return path.suffix.lower() in SUFFIXES and rows and not ours
    return False
