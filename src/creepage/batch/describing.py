"""What a job's settings amount to, whatever their type."""

import hashlib
import io
import pickle
from pathlib import Path
from typing import Any


def describe(value: Any) -> tuple[str, list[Path]]:
    """A hash of it, and every path within it. The pickle is only hashed, never loaded."""
    paths = []

    class Walker(pickle.Pickler):
        def persistent_id(self, part: Any) -> str | None:
            if isinstance(part, set | frozenset):
                # A set's order differs from one process to the next.
                return ascii(sorted(map(repr, part)))
            if not isinstance(part, Path):
                return None
            paths.append(part)
            return ascii(part)

    Walker(stream := io.BytesIO()).dump(value)
    return hashlib.sha256(stream.getbuffer()).hexdigest(), paths
