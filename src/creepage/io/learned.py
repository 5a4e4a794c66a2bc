"""The file of learned tables: JSON, with a table for each kind of asset."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from creepage.core.errors import InputError
from creepage.core.learned import Learned
from creepage.core.recording import SIMULATED_MARK
from creepage.io.failures import reading, require_file
from creepage.io.limits import require_within
from creepage.io.output import write_text

FORMAT, VERSION = "creepage learned table", 1
_MOST_BYTES = 1 << 30
_NUMBERS = re.compile(r"\[\n[-+\d.e,\s]+\]")


def read_learned(path: str | Path) -> dict[str, Learned]:
    path = Path(path)
    with reading(path):
        require_file(path)
        require_within(path.stat().st_size, _MOST_BYTES, "bytes", path, "name a learned table")
        try:
            document = json.loads(path.read_text("utf-8-sig"))
        except ValueError:
            document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is damaged, or is not a table that --learn wrote.")
    if document.get("version") != VERSION:
        raise InputError(
            f"{path} is a learned table of version {document.get('version')}, and this Creepage "
            f"reads version {VERSION}; upgrade Creepage."
        )
    try:
        return TypeAdapter(dict[str, Learned]).validate_python(document.get("kinds"))
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"{path} is damaged at {'.'.join(map(str, ('kinds', *fault['loc'])))}: {fault['msg']}. "
            "Restore it, or learn a new one."
        ) from None


def write_learned(path: str | Path, kinds: Mapping[str, Learned]) -> None:
    document: dict[str, object] = {"format": FORMAT, "version": VERSION}
    if any(learned.simulated for learned in kinds.values()):
        document["warning"] = f"{SIMULATED_MARK}: it says nothing about real equipment."
    document["about"] = (
        "A row such as ABC holds the probabilities of A to E where the history is A, "
        "the current state B and the forecast C."
    )
    document["kinds"] = {kind: kinds[kind].model_dump(mode="json") for kind in sorted(kinds)}
    text = json.dumps(document, indent=1, allow_nan=False)
    # A row of the table reads best on one line.
    write_text(Path(path), _NUMBERS.sub(lambda row: " ".join(row[0].split()), text) + "\n")
