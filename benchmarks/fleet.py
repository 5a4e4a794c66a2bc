"""The fleet service on loopback: batch ingest against bare inserts, and replies to 8 clients."""

import http.client
import json
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import sqlalchemy as sa
from harness import Result

from creepage.fleet import schema
from creepage.fleet.accounts import issue_token
from creepage.fleet.clock import DAY, iso, now
from creepage.fleet.fields import NewAsset
from creepage.fleet.readings import body_of
from creepage.fleet.register import add_assets
from creepage.fleet.store import Store

CLIENTS, READINGS, BATCH, LIMIT_S = 8, 100, 10_000, 0.05


def run(folder, scale):
    count, random = max(int(10_000 * scale), 100), np.random.default_rng(0)
    served, bare, driver = (_store(folder / name, count) for name in ("served", "bare", "driver"))
    start = now() - READINGS * DAY
    currents = random.normal([1e-4, 8e-4], 1e-6, (READINGS, count, 2)).round(8).tolist()
    readings = [
        (asset, start + day * DAY, {"resistive_current": resistive, "total_current": total})
        for day in range(READINGS)
        for asset, (resistive, total) in enumerate(currents[day])
    ]
    batches = [readings[first : first + BATCH] for first in range(0, len(readings), BATCH)]
    bodies = [
        json.dumps([{"asset": f"a{a}", "time": iso(t), "values": v} for a, t, v in batch]).encode()
        for batch in batches
    ]
    rows = [[(a + 1, t, body_of(v, False)) for a, t, v in batch] for batch in batches]
    headers = {"Authorization": f"Bearer {issue_token(served, 'bench', 'writer', 'bench')}"}
    line = [sys.executable, "-m", "creepage", "serve", "--data", served.folder, "--port", "0"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stderr.readline().rpartition(":")[2])

            def ask(requests):
                with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                    return [_timed(connection, headers, *request) for request in requests]

            ask([("GET", "/assets?sort=risk", None)])
            ingest_s = sum(ask([("POST", "/readings", body) for body in bodies]))
            (grading_s,) = ask([("GET", "/assets?sort=risk", None)])
            latencies = {}
            for work, path in (
                ("Assessment", "/assets/a{}/assessment"),
                ("Work list", "/assets?sort=risk"),
            ):
                wanted = random.integers(count, size=(CLIENTS, 200))
                turns = [[("GET", path.format(n), None) for n in some] for some in wanted]
                with ThreadPoolExecutor(CLIENTS) as clients:
                    latencies[work] = float(np.quantile(list(clients.map(ask, turns)), 0.95))
        finally:
            server.terminate()
    work = f"Ingest of {len(readings):,} readings over HTTP"
    bare_s = _insert(bare, rows)
    yield Result(work, ingest_s, "bare inserts, SQLAlchemy", bare_s, goal=0.5)
    yield Result(f"{work}, and grading", ingest_s + grading_s, "bare inserts, SQLAlchemy", bare_s)
    yield Result(work, ingest_s, "bare inserts, sqlite3", _insert_directly(driver, rows), goal=0.5)
    for work, seconds in latencies.items():
        title = f"{work}, 95% of replies, {count:,} assets, {CLIENTS} clients"
        yield Result(title, seconds, "the limit", LIMIT_S, goal=1)


def _store(folder, count):
    store = Store(folder)
    assets = [NewAsset(id=f"a{n}", kind="arrester", bay=str(n // 3)) for n in range(count)]
    with store.writing() as db:
        add_assets(db, assets, "bench")
    return store


def _timed(connection, headers, verb, path, body):
    start = time.perf_counter()
    connection.request(verb, f"/api/v1{path}", body, headers)
    reply = connection.getresponse()
    text = reply.read()
    assert reply.status == 200, text
    return time.perf_counter() - start


def _insert(store, batches):
    seconds = 0.0
    for batch in batches:
        rows = [{"asset": a, "time": t, "body": body} for a, t, body in batch]
        start = time.perf_counter()
        with store.writing() as db:
            db.execute(sa.insert(schema.readings), rows)
        seconds += time.perf_counter() - start
    return seconds


def _insert_directly(store, batches):
    with closing(sqlite3.connect(store.folder / "fleet.db")) as db:
        db.execute("PRAGMA synchronous=FULL")
        start = time.perf_counter()
        for batch in batches:
            with db:
                db.executemany("INSERT INTO readings VALUES (?, ?, ?)", batch)
        return time.perf_counter() - start
