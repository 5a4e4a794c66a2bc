"""A trained model for each kind of asset, and labelled recordings to train one on."""

import csv
import io
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import BinaryIO

import sqlalchemy as sa

from creepage.core.errors import CreepageError, InputError
from creepage.fleet.clock import DAY
from creepage.fleet.errors import RefusedError
from creepage.fleet.recordings import DIAGNOSED, keep, path_of
from creepage.fleet.schema import outcomes, recordings
from creepage.fleet.store import Store, record, storage_faults

LABEL_DAYS = 30


def attach_model(store: Store, kind: str, content: BinaryIO | None, who: str) -> str:
    """For recordings from now on; None takes the model away. Gives the model's SHA-256."""
    digest = ""
    if content:
        digest = keep(store, "models", {".model": content})
        _require_model(store.folder / "models" / digest / "file.model")
    with store.writing() as db:
        store.set(db, f"model {kind}", digest)
        record(db, who, f"set the {kind} model to {digest or 'none'}")
    return digest


def model_path(store: Store, kind: str) -> Path | None:
    digest = store.setting(f"model {kind}")
    return store.folder / "models" / digest / "file.model" if digest else None


def labelled_recordings(store: Store, method: str) -> BinaryIO:
    """A ZIP file with `labels.csv` for `train`. Each asset is a group, held out as a whole."""
    near = recordings.c.time.between(outcomes.c.time - LABEL_DAYS * DAY, outcomes.c.time + DAY)
    query = (
        sa.select(recordings, outcomes.c.grade.label("confirmed"), outcomes.c.failure_mode)
        .join(outcomes, (outcomes.c.asset == recordings.c.asset) & near)
        .where(recordings.c.method == method, recordings.c.state == DIAGNOSED)
        .order_by(outcomes.c.time.desc(), recordings.c.key)
    )
    # The first inspection after a recording labels it.
    labelled = {row.digest: row for row in store.rows(query)}
    if not labelled:
        raise RefusedError(
            404, f"No {method} recording was made in the {LABEL_DAYS} days before an outcome."
        )
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["file", "label", "group"])
    with storage_faults():
        bundle = tempfile.TemporaryFile(dir=store.folder / "scratch")  # noqa: SIM115
        with zipfile.ZipFile(bundle, "w") as archive:
            for row in labelled.values():
                for path in path_of(store, row).parent.iterdir():
                    archive.write(path, f"recordings/{row.key}{path.suffix}")
                unnamed = "healthy" if row.confirmed == "A" else f"grade {row.confirmed}"
                # A spreadsheet would run a label that starts like a formula.
                label = row.failure_mode.lstrip("=+-@ ") or unnamed
                writer.writerow([f"recordings/{row.key}{row.suffix}", label, row.asset])
            archive.writestr("labels.csv", table.getvalue())
    bundle.seek(0)
    return bundle


def _require_model(path: Path) -> None:
    from creepage.learn.model_file import load_model

    try:
        load_model(path)
    except CreepageError as error:
        shutil.rmtree(path.parent)
        raise InputError(str(error).replace(str(path), "The upload")) from None
