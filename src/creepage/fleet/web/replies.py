"""Replies of many rows or files."""

import json
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from creepage.fleet.clock import iso
from creepage.fleet.store import Store, storage_faults
from creepage.fleet.web.guard import (
    store_of,
)
from creepage.fleet.worklist import Paged, page_of


def newest(
    request: Request, query: sa.Select, table: sa.Table, after: str = "", limit: int = 50
) -> Paged:
    return page_of(store_of(request), query, (table.c.key,), limit, after, falling=True)


def next_address(request: Request, page: Paged) -> str | None:
    query = page.after and request.url.include_query_params(after=page.after).query
    return query and f"{request.scope['raw_path'].decode()}?{query}"


def log_reply(request: Request, table: sa.Table, after: str, limit: int) -> Response:
    page = newest(request, sa.select(table), table, after, limit)
    return list_reply(request, page, (row._asdict() | {"time": iso(row.time)} for row in page.rows))


def list_reply(request: Request, page: Paged, items: Iterable[str | dict]) -> Response:
    """Stored results are JSON already."""
    listed = ",".join(item if isinstance(item, str) else json.dumps(item) for item in items)
    body = f'{{"items":[{listed}],"next":{json.dumps(next_address(request, page))}}}'
    return Response(body, media_type="application/json")


def zip_reply(store: Store, files: Mapping[str, Path | str], name: str) -> Response:
    """`files` holds each member's path or text."""
    with storage_faults():
        bundle = tempfile.TemporaryFile(dir=store.folder / "scratch")  # noqa: SIM115
        with zipfile.ZipFile(bundle, "w") as archive:
            for member, content in files.items():
                if isinstance(content, Path):
                    archive.write(content, member)
                else:
                    archive.writestr(member, content)
        bundle.seek(0)

    def blocks() -> Iterator[bytes]:
        with bundle:
            yield from iter(lambda: bundle.read(1 << 20), b"")

    named = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, safe='')}"}
    return StreamingResponse(blocks(), headers=named, media_type="application/zip")
