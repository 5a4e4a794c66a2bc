"""However a fleet came about, its state is that of the surviving facts, graded afresh."""

import json
import random
from typing import NamedTuple

import pytest

from creepage.fleet.accounts import Caller
from creepage.fleet.clock import DAY, iso, now
from creepage.fleet.fields import AssetEdit, Correction, NewAsset, NewOutcome
from creepage.fleet.ingest.importing import Importer
from creepage.fleet.jobs.grading import refresh
from creepage.fleet.store import Store, corrections, events, readings, recordings, schema
from creepage.fleet.store.assets import add_assets, require_asset
from creepage.fleet.store.changes import changing
from creepage.fleet.worklist import alarm_list, result_of, work_list

HOUR, START = DAY // 24, (now() // DAY - 120) * DAY
QUANTITIES = {"arrester": ("resistive_current", 1e-4), "insulator": ("peak", 5e-3)}


class Fact(NamedTuple):
    asset: str
    what: str
    time: int
    value: object


def enter(change, fact):
    asset, time = require_asset(change, fact.asset), iso(fact.time)
    if fact.what == "read":
        readings.add_readings(change, [{"time": time, "values": fact.value}], asset.id)
    else:
        events.add_outcome(change, asset, NewOutcome(time=time, **{fact.what: fact.value}))


def record(store, fact):
    with (store.folder / "scratch/sound").open("w+b") as file:
        file.write(str(fact.time).encode())
        file.seek(0)
        asset = require_asset(store, fact.asset)
        version, key = recordings.add_recording(
            store, asset, [("x.csv", file)], {}, "test", time=fact.time
        )
    finding = {"method": "ultrasound", "grade": fact.value, "headline": "Heard.", "flags": []}
    recordings.finish(store, version, recordings.Diagnosis([(finding, "")], None))
    return version.number, key


class Crew:
    """Acts at random on a store, and keeps its own account of what should stand."""

    def __init__(self, store, seed):
        self.store, self.random = store, random.Random(seed)
        self.kind = list(QUANTITIES)[seed % 2]
        self.bays = {"c": "1", "d": "2", "a": "1", "b": "1"}
        self.entered, self.withdrawn, self.undone, self.numbers = [], {}, set(), {}
        self.free_hours = list(range(24 * 119))
        self.random.shuffle(self.free_hours)
        self.add(store)

    def add(self, store):
        with changing(store, "test") as change:
            add_assets(
                change, [NewAsset(id=n, kind=self.kind, bay=b) for n, b in self.bays.items()]
            )

    def standing(self):
        return [
            fact
            for key, fact in self.entered
            if key not in self.undone and self.withdrawn.get(fact.time, set()) <= self.undone
        ]

    def time(self, name):
        """No two facts share a second, and the phases of a bay are read within the hour."""
        return START + self.free_hours.pop() * HOUR + (1 + "abcd".index(name)) * 60_000_000

    def values(self, times=1):
        name, level = QUANTITIES[self.kind]
        weather = {"humidity": self.random.choice([0.4, 0.5, 0.95])}
        return weather | {name: level * times * self.random.uniform(0.95, 1.05)}

    def write(self, facts):
        with changing(self.store, "test") as change:
            for fact in facts:
                enter(change, fact)
        self.entered += [(change.key, fact) for fact in facts]

    def read(self, name):
        times = self.random.choice([1, 1, 1, 4, 30])
        self.write([Fact(name, "read", self.time(name), self.values(times))])

    def monitor(self, name):
        """Enough readings in a row for the stored summaries to be used."""
        start, times = self.time("a") + len(self.entered) * 1_000_000, self.random.choice([1, 1, 5])
        self.write(
            [
                Fact(
                    each,
                    "read",
                    start + n * HOUR // 2 + i * 7_001_000,
                    self.values(times if each == name else 1),
                )
                for i, each in enumerate(self.bays)
                for n in range(40)
            ]
        )

    def visit(self, name):
        what, value = self.random.choice(
            [*(("grade", g) for g in "ACDE"), ("replaced", True), ("washed", True)]
        )
        self.write([Fact(name, what, self.time(name) + HOUR // 7, value)])

    def listen(self, name):
        fact = Fact(name, "recorded", self.time(name) + HOUR // 5, self.random.choice("ABCD"))
        self.numbers[fact.time], key = record(self.store, fact)
        self.entered.append((key, fact))

    def withdraw(self, name):
        what = self.random.choice(
            [fact.what for fact in {f.what: f for f in self.standing()}.values()] or [""]
        )
        if not (own := [fact for fact in self.standing() if fact.what == what]):
            return
        fact = self.random.choice(own)
        with changing(self.store, "test") as change:
            asset = require_asset(change, fact.asset)
            if fact.what == "recorded":
                shown = recordings.require_recording(change.db, self.numbers[fact.time])
                recordings.withdraw_recording(change, shown, "")
            elif fact.what != "read":
                events.withdraw_events(change, asset, schema.events.c.time == fact.time, "")
            else:
                right = Fact(fact.asset, "read", self.time(fact.asset), self.values())
                correction = Correction(time=iso(right.time), values=right.value, reason="Typo.")
                readings.correct_reading(change, asset, fact.time, correction)
                self.entered.append((change.key, right))
        self.withdrawn[fact.time] = {change.key}

    def undo(self, name):
        keys = sorted({key for key, _ in self.entered}.union(*self.withdrawn.values()))
        if keys:
            corrections.undo(self.store, key := self.random.choice(keys), Caller("test", "admin"))
            self.undone ^= {key}

    def move(self, name):
        self.bays[name] = self.random.choice("12")
        with changing(self.store, "test") as change:
            corrections.edit(change, require_asset(change, name), AssetEdit(bay=self.bays[name]))

    def look(self, name):
        result_of(self.store, name) if self.random.random() < 0.5 else refresh(self.store)

    def act(self):
        actions = [
            self.read,
            self.monitor,
            self.visit,
            self.listen,
            self.withdraw,
            self.undo,
            self.move,
        ]
        for action in (self.random.choice(actions), self.look)[: self.random.choice([1, 2, 2])]:
            action(self.random.choice("abcd"))


def state(store):
    refresh(store, thorough=True)
    found = [json.loads(row.result) for row in work_list(store, "id", 999, "").rows]
    for each in found:
        each["finding"] = each["finding"] and each["finding"]["grade"]
    alarms = sorted((row.id, row.grade) for row in alarm_list(store, "risk", "open", 999, "").rows)
    return json.loads(json.dumps(found), parse_float=lambda text: round(float(text), 6)), alarms


@pytest.mark.parametrize("seed", range(2))
def test_any_order_of_actions_gives_the_state_of_the_surviving_facts(new_database, tmp_path, seed):
    crew = Crew(Store(tmp_path / "used", new_database()), seed)
    for _ in range(40):
        crew.act()
    crew.add(afresh := Store(tmp_path / "afresh"))
    facts = sorted(crew.standing(), key=lambda fact: fact.time)
    with changing(afresh, "test") as change:
        for fact in facts:
            if fact.what != "recorded":
                enter(change, fact)
    for fact in facts:
        if fact.what == "recorded":
            record(afresh, fact)
    assert state(crew.store) == state(afresh)
    crew.store.engine.dispose()


def test_a_long_past_is_read_only_once(tmp_path):
    crew = Crew(store := Store(tmp_path), 0)
    crew.monitor("a")
    refresh(store)
    summarised = store.rows(schema.assets.select().where(schema.assets.c.summarised > 0))
    assert {row.id for row in summarised} == set("abcd")


def test_the_service_grades_each_shared_table_as_the_command_does(
    new_database, shared, cli, tmp_path
):
    folder = shared / "cases/histories"
    tables = json.loads((folder / "expected.json").read_text())
    for name in tables:
        store = Store(tmp_path / name, new_database())
        Importer(store, "test").take(folder / name)
        expected = cli("assess", folder / name, "--json").json
        graded = {each["id"]: each["grade"] for each in state(store)[0]}
        assert graded == {each["asset"]: each["grade"] for each in expected}, name
        store.engine.dispose()
    assert len(tables) >= 26
