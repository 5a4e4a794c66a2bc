"""Tables of readings and folders of recordings into the store."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from creepage.batch import Jobs, as_finished, in_order, run_batch, sensible_jobs
from creepage.core.errors import CreepageError, InputError, UsageError
from creepage.core.options import ReadOptions
from creepage.fleet.clock import horizon, now, parse_time
from creepage.fleet.errors import StorageError
from creepage.fleet.fields import NewAsset, checked
from creepage.fleet.ingest.tables import Imported, store_table
from creepage.fleet.jobs.diagnosing import job_for, run_job
from creepage.fleet.store import Store, storage_faults
from creepage.fleet.store.assets import Asset, add_assets, find_assets, require_asset
from creepage.fleet.store.changes import changing
from creepage.fleet.store.files import keep_attachment
from creepage.fleet.store.recordings import (
    REJECTED,
    WAITING,
    Upload,
    Version,
    add_recording,
    finish,
    shown_name,
    version_now,
)
from creepage.io.history import read_histories
from creepage.io.history.assets import lists_assets
from creepage.io.origin import recording_time
from creepage.io.registry import FORMATS, files_of
from creepage.io.table import Table, read_table

_TABLE_SUFFIXES = next(suffixes for suffixes in FORMATS.values() if ".csv" in suffixes).split()
_NO_OWNER = (
    "no folder above it is named for a known asset; "
    "add the asset, or give --kind with --asset or --by-folder."
)


@dataclass(frozen=True)
class Importer:
    store: Store
    who: str
    asset: str | None = None
    """Whose recordings these are; otherwise a folder above each file must name an asset."""
    kind: str | None = None
    """Of assets that are new, where nothing else states it."""
    method: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    calibration: Path | None = None
    by_folder: bool = False
    """Whether a recording of no known asset belongs to a new one, named as its folder."""
    replace: bool = False
    """Whether a table's readings take the place of those that disagree with them."""
    attended: bool = True
    """False for a watched folder, which must not bring back what someone has corrected."""
    shown_as: str = ""
    """The name of an uploaded table, whose path means nothing to its sender."""

    def take(self, path: Path) -> str:
        """What was done with the file. A bad one raises its cause, and stays visible."""
        ((_, result),) = self.take_all([path], jobs=1)
        if isinstance(result, InputError):
            raise result
        return result

    def take_all(
        self, paths: Sequence[Path], jobs: Jobs | None = None
    ) -> Iterator[tuple[Path, str | InputError]]:
        """Store every file, then diagnose what waits: after an interruption, only the rest."""
        waiting: dict[int, tuple[Version, list[Path]]] = {}
        tables = self._tables_among(paths, jobs if isinstance(jobs, int) else sensible_jobs(paths))
        for path in shallow_first(paths):
            try:
                stored = self._store(path, path in tables)
            except InputError as error:
                yield path, error
                continue
            if isinstance(stored, str):
                yield path, stored
            elif stored.state == WAITING:
                waiting.setdefault(stored.key, (stored, []))[1].append(path)
            else:
                yield path, _verdict(stored)
        rows = list(waiting.values())
        work = [job_for(self.store, row) for row, _ in rows]
        jobs = jobs or sensible_jobs([job.path for job in work])
        finished = as_finished(run_job, work, jobs=jobs, files_of=lambda job: files_of(job.path))
        for index, outcome in in_order(finished):
            row, copies = rows[index]
            finish(self.store, row, outcome.result or str(outcome.error))
            verdict = _verdict(version_now(self.store, row.key))
            yield from ((path, verdict) for path in copies)

    def _tables_among(self, paths: Sequence[Path], jobs: int) -> set[Path]:
        """With those that could not be looked at: reading one as a table says why."""
        tabular = [path for path in paths if path.suffix.lower() in _TABLE_SUFFIXES]
        looked = run_batch(partial(_holds_readings, self.reading), tabular, jobs=jobs)
        return {outcome.item for outcome in looked if outcome.result or outcome.error}

    def _store(self, path: Path, is_table: bool) -> Version | str:
        """A recording's row, or what was done with a table."""
        try:
            if is_table:
                return self.take_table(path).text
            asset = self._owner(path)
            if asset is None:
                if path.suffix.lower() not in _TABLE_SUFFIXES and path.is_file():
                    raise InputError(f"{path}: {_NO_OWNER}")
                try:
                    return self.take_table(path).text
                except InputError as error:
                    raise InputError(f"{error} If it is a recording, {_NO_OWNER}") from None
            return self._keep(path, asset)
        except StorageError:
            raise
        except (CreepageError, OSError) as error:
            self.store.reject(_short(path), str(error).replace(str(path), _short(path)))
            raise InputError(str(error)) from None

    def _owner(self, path: Path) -> Asset | None:
        folders = [folder.name for folder in path.absolute().parents]
        with self.store.reading() as db:
            known = find_assets(db, folders)
        name = self.asset or next((folder for folder in folders if folder in known), None)
        new = self.asset or (folders[0] if self.by_folder and not name else None)
        if new and self.kind:
            name = new
            with changing(self.store, self.who) as change:
                add_assets(change, [checked(NewAsset, {"id": name, "kind": self.kind})])
        return require_asset(self.store, name) if name else None

    def _keep(self, path: Path, asset: Asset) -> Version:
        given = self.reading.given() | ({"--method": self.method} if self.method else {})
        options = {flag[2:].replace("-", "_"): value for flag, value in given.items()}
        with ExitStack() as opened:
            for name, file in (
                ("calibration", self.calibration),
                ("columns", self.reading.columns),
            ):
                if file:
                    content = opened.enter_context(file.open("rb"))
                    options[name] = keep_attachment(self.store, file.name, content)
            files = [(each.name, opened.enter_context(each.open("rb"))) for each in files_of(path)]
            time, changed = (
                parse_time(recording_time(path).isoformat()),
                path.stat().st_mtime_ns // 1000,
            )
            return add_recording(
                self.store,
                asset,
                files,
                options,
                self.who,
                time=time if time <= horizon() else min(changed, now()),
                source=str(path.absolute()),
                again=self.attended,
            )[0]

    def take_table(self, path: Path) -> Imported:
        profile = self.store.profiles[self.kind] if self.kind else None
        read = read_histories(path, profile, self.reading)
        with changing(self.store, self.who) as change:
            imported = store_table(
                change, read, self.shown_as or str(path), self.attended, self.replace
            )
        for note in read.left_out:
            self.store.reject(self.shown_as or _short(path), note)
        return imported


def import_upload(importer: Importer, upload: Upload) -> Imported:
    """A table of readings that was sent, as `fleet import` takes one."""
    name, store = shown_name(upload[0]), importer.store
    with storage_faults():
        scratch = tempfile.TemporaryDirectory(dir=store.folder / "scratch")
        with (path := Path(scratch.name, "table")).open("wb") as copy:
            shutil.copyfileobj(upload[1], copy)
    with scratch:
        try:
            return replace(importer, shown_as=name).take_table(path)
        except (InputError, UsageError) as error:
            cause = str(error).replace(str(path), name)
    store.reject(name, cause)
    raise InputError(cause)


def table_in(path: Path, reading: ReadOptions) -> Table | None:
    """A table of readings has a column of assets, which no recording has."""
    if path.suffix.lower() not in _TABLE_SUFFIXES:
        return None
    try:
        table = read_table(path, reading, recorded=True)
        return table if lists_assets(table) else None
    except InputError:
        return None


def _short(path: Path) -> str:
    """Every reader sees what was rejected, so it shows no more of the server's folders."""
    return f"{path.absolute().parent.name}/{path.name}"


def _holds_readings(reading: ReadOptions, path: Path) -> bool:
    return table_in(path, reading) is not None


def shallow_first(paths: Sequence[Path]) -> list[Path]:
    """Tables add the assets that the folders beside them are named for."""
    return sorted(paths, key=lambda path: len(path.absolute().parts))


def _verdict(version: Version) -> str | InputError:
    if version.state == REJECTED:
        return InputError(version.summary)
    return f"{version.id}, {version.grade or 'no grade'}. {version.summary}"
