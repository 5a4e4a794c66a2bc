"""The finished jobs of a run, kept until it ends so that an interrupted run can resume."""

import hashlib
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from creepage.batch.describing import describe
from creepage.batch.plain import from_plain, to_plain
from creepage.core.machine import cache_folder
from creepage.core.version import __version__

_KEPT_S = 30 * 86400


class Journal:
    """A result is found again only for the same work on files that have not changed since.

    It is a convenience: where the cache cannot be written, the run goes on without it.
    """

    def __init__(self, work: Any) -> None:
        self._folder = cache_folder("runs")
        self._work = _digest((__version__, str(Path.cwd()), work))
        with suppress(OSError):
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            for entry in self._folder.iterdir():
                if time.time() - entry.stat().st_mtime > _KEPT_S:
                    entry.unlink()

    def entry(self, item: Any, files: Sequence[Path]) -> Path:
        return self._folder / f"{_digest((self._work, item, list(files)))}.json"

    @staticmethod
    def recall(entry: Path) -> Any:
        """None where the job is still to do, as it is if the interruption cut its entry."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            return from_plain(json.loads(entry.read_bytes()))
        return None

    @staticmethod
    def keep(entry: Path, result: Any) -> None:
        with suppress(OSError):
            entry.write_text(json.dumps(to_plain(result)), "ascii")

    @staticmethod
    def forget(entry: Path) -> None:
        with suppress(OSError):
            entry.unlink()


def _digest(value: Any) -> str:
    """Each path within it stands for its file as it is now."""
    digest, paths = describe(value)
    return hashlib.sha256(repr((digest, [_state(path) for path in paths])).encode()).hexdigest()


def _state(path: Path) -> tuple[int, ...]:
    with suppress(OSError, ValueError):
        state = path.stat()
        return state.st_size, state.st_mtime_ns, state.st_ctime_ns
    return ()
