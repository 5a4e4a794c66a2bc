"""The one pipeline from readings to a work list, whatever the readings come from."""

# Users inspect these signatures, which name types that are not imported at run time.
from __future__ import annotations

import gc
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from creepage.assess.bayes.learning import PRIOR_WEIGHT, learn, relearned
from creepage.assess.bayes.outcomes import confirmed_outcomes, fingerprint
from creepage.assess.bayes.rivals import Compared, compare
from creepage.assess.history.grading import Graded
from creepage.assess.history.rows import DAY_S
from creepage.assess.history.summary import summarise
from creepage.assess.history.timeline import clock_errors, in_order, when
from creepage.assess.readings import assess_readings
from creepage.assess.worklist import last_plausible_s, settle_states
from creepage.core.assessment import INSPECTED_WORSE, Assessment, AssessOptions, by_risk
from creepage.core.errors import InputError, UsageError
from creepage.core.history import History
from creepage.core.labels import flag_label
from creepage.core.learned import Learned, Outcome
from creepage.core.options import TableOptions, with_settings
from creepage.core.profile import Profile
from creepage.core.text import listed
from creepage.io.history import find_profile, history_rules, read_histories
from creepage.io.stored.learned import read_learned, write_learned

if TYPE_CHECKING:
    import pandas as pd
    import plotly.graph_objects as go

Tables = Mapping[str, Learned]
"""Learned tables by kind of asset."""

_ROW_FLAGS = (
    "repeated conflicting gaps zero impossible collapsed above_whole stuck future clock_reset"
)


@dataclass(frozen=True, eq=False)
class WorkList:
    """The state of every asset in a table."""

    assessments: Sequence[Assessment]
    """Worst first."""
    histories: Mapping[str, History]
    """By kind: every reading, in order."""
    graded: Mapping[str, Graded]
    """By kind: what each check made of them."""
    learned: Tables
    """The tables that were applied."""
    options: AssessOptions
    as_of: str | None = None
    notes: tuple[str, ...] = ()

    @property
    def simulated(self) -> bool:
        return any(assessment.simulated for assessment in self.assessments)

    def to_frame(self) -> pd.DataFrame:
        """A row for each asset, worst first, with the fields of `--json`."""
        import pandas as pd

        return pd.json_normalize([assessment.to_json() for assessment in self.assessments], sep="_")

    def plot(self, asset: str, which: int | str = 0) -> go.Figure:
        """One of an asset's plots, by its number from 0 or its title, as a Plotly figure."""
        from creepage.report import notebook

        return notebook.plot(notebook.asset_evidence(self, asset), which)

    def _repr_html_(self) -> str:
        from creepage.report import notebook

        return notebook.work_list_html(self)

    def __repr__(self) -> str:
        return f"<WorkList of {len(self.assessments):,} assets, as of {self.as_of}>"


def assess_table(
    path: str | Path | pd.DataFrame,
    *,
    profile: str | Path | Profile | None = None,
    learned: str | Path | Tables | None = None,
    options: AssessOptions | None = None,
    reading: TableOptions | None = None,
    **settings: Any,
) -> WorkList:
    """Grade every asset in a table of readings.

    Args:
        path: A text file, a workbook, a Parquet file or a pandas DataFrame.
        profile: A built-in profile's name, or a TOML file.
        learned: A table that was learned from inspections.
        settings: Fields of `AssessOptions` and `TableOptions`, such as `as_of="2025-06-30"` or
            `date_order="dmy"`. `options` and `reading` take them as whole objects.
    """
    options, reading = with_settings(
        settings, options or AssessOptions(), reading or TableOptions()
    )
    tables = read_learned(learned) if isinstance(learned, str | Path) else learned
    readings = read_histories(path, profile, reading)
    work = assess_histories(readings.histories, learned=tables, options=options)
    return replace(work, notes=readings.notes + work.notes)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Its passes over a fleet's many small results free nothing, and take a fifth of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def assess_histories(
    histories: Iterable[tuple[str | Path | Profile, History]],
    *,
    learned: Tables | None = None,
    options: AssessOptions | None = None,
) -> WorkList:
    """Grade one history for each kind, with its profile. Pass an asset's peers along with it."""
    options, horizon_s = options or AssessOptions(), _horizon_s()
    as_of_s = None
    if options.as_of:
        as_of_s = (date.fromisoformat(options.as_of) - date(1970, 1, 1)).days * DAY_S + DAY_S - 1
    profiles, ordered, summaries, lasts = {}, {}, {}, list[int | None]()
    for wanted, history in histories:
        rules = history_rules(profile := find_profile(wanted))
        if rules.kind in profiles:
            raise UsageError(f"Two histories are of the kind {rules.kind}; pass them as one.")
        if history.dated:
            # Blank rows count, so that a monitor that sends only those has stopped reporting.
            last_s = history.seconds.max(where=history.seconds <= horizon_s, initial=0)
            lasts.append(int(last_s) or None)
        history = in_order(history, rules)
        if as_of_s is not None and history.dated:
            known = (history.seconds <= as_of_s) | (clock_errors(history, horizon_s) != 0)
            events = tuple(event for event in history.events if event.seconds <= as_of_s)
            history = replace(history.take(known), events=events)
        profiles[rules.kind], ordered[rules.kind] = profile, history
        summaries[rules.kind] = summarise(history, rules, horizon_s)
    if as_of_s is None:
        lasts += [last_plausible_s(summary, horizon_s) for summary in summaries.values()]
        as_of_s = max((last for last in lasts if last is not None), default=None)

    assessments, graded, applied, notes = [], {}, {}, []
    for kind, summary in summaries.items():
        if table := (learned or {}).get(kind):
            # A file of version 1 allows for no selection, and need not be monotone.
            applied[kind] = table if table.fingerprint else relearned(table)
            if table.fingerprint not in (
                "",
                fingerprint(history_rules(profiles[kind]), options.forecast),
            ):
                notes.append(
                    f"The {kind} table was learned with other limits or another --forecast, "
                    "so its scores may not mean the same; learn it again."
                )
        elif learned is not None:
            notes.append(f"Nothing was learned for the kind {kind}; it is graded untrained.")
        graded[kind], found = assess_summary(
            summary, profiles[kind], as_of_s or 0, applied.get(kind), options.forecast
        )
        assessments += found
    flags = Counter(flag for assessment in assessments for flag in assessment.flags)
    if counted := [f"{flag_label(f)} ({flags[f]})" for f in _ROW_FLAGS.split() if flags[f]]:
        notes.append(f"Assets with faulty rows, as their reasons explain: {', '.join(counted)}.")
    if worse := [a.asset for a in assessments if INSPECTED_WORSE in a.flags]:
        notes.append(
            f"{len(worse):,} asset(s) were worse on inspection than their readings show: "
            f"{listed(worse, 10)}."
        )
    as_of = None if as_of_s is None else when(as_of_s)[:10]
    return WorkList(by_risk(assessments), ordered, graded, applied, options, as_of, tuple(notes))


def assess_summary(
    summary: History,
    profile: Profile,
    as_of_s: int,
    learned: Learned | None = None,
    forecast: str = "trend",
) -> tuple[Graded, list[Assessment]]:
    """The checks, and each asset's state in the order of the summary's assets."""
    rules = history_rules(profile)
    graded, found = assess_readings(summary, rules, profile.name, _horizon_s(), learned, forecast)
    settle_states(graded.summary, rules, found, as_of_s)
    return graded, found


def _horizon_s() -> int:
    """A later time is wrong in every time zone."""
    return int(time.time()) + DAY_S


def learn_tables(work: WorkList, *earlier: Tables) -> tuple[dict[str, Learned], list[str]]:
    """The earlier tables with the confirmed outcomes of `work` added, and what was done."""
    outcomes, notes = _outcomes(work)
    tables = {}
    for kind in sorted({*outcomes, *(kind for known in earlier for kind in known)}):
        olds = [known[kind] for known in earlier if kind in known]
        marks = {old.fingerprint for old in olds if old.fingerprint}
        simulated = any(old.simulated for old in olds)
        if kind in outcomes:
            marks.add(fingerprint(work.graded[kind].rules, work.options.forecast))
            simulated |= work.histories[kind].simulated
        if len(marks) > 1:
            raise InputError(
                f"The existing {kind} table was learned with other limits or another --forecast, "
                "so outcomes cannot be added to it; learn from all of them into a new file."
            )
        if simulated and not all(old.simulated for old in olds):
            raise InputError(
                f"Simulated outcomes cannot be added to the {kind} table, which was learned from "
                "real ones; learn into a new file."
            )
        before = [outcome for old in olds for outcome in old.outcomes]
        units = [unit for old in olds for unit in old.units.items()] + [
            (a.asset, (a.last_reading or "", a.table_row))
            for a in work.assessments
            if a.kind == kind and a.table_row and kind in outcomes
        ]
        last = olds[-1] if olds else None
        tables[kind] = learn(
            [*before, *outcomes.get(kind, ())],
            fingerprint=min(marks, default=""),
            simulated=simulated,
            prior_weight=work.options.prior_weight or (last.prior_weight if last else PRIOR_WEIGHT),
            item_quantile=work.options.item_quantile or (last.item_quantile if last else None),
            units=dict(sorted(units, key=lambda unit: unit[1][0])),
        )
        total, known = len(tables[kind].outcomes), len({(o.asset, o.time) for o in before})
        notes.append(f"The {kind} table rests on {total} outcome(s), {total - known} of them new.")
        if missed := [o.asset for o in tables[kind].outcomes if o.missed]:
            notes.append(
                f"{len(missed):,} of them are faults that the readings missed, and change no other "
                f"unit's grade: {listed(sorted(set(missed)), 10)}."
            )
    return tables, notes


def learn_into(path: str | Path, work: WorkList, *earlier: Tables) -> tuple[Tables, list[str]]:
    """Learn, and save. A table that is already there is added to; any other file is left alone."""
    path = Path(path)
    if path.exists() and path.stat().st_size:
        try:
            earlier = (read_learned(path), *earlier)
        except InputError as error:
            raise InputError(f"{error} It was left as it is; give --learn another name.") from None
    tables, notes = learn_tables(work, *earlier)
    write_learned(path, tables)
    return tables, notes


def compare_methods(
    work: WorkList, on_fold: Callable[[], None] = lambda: None
) -> dict[str, list[Compared]]:
    """By kind: the network and its rivals on the confirmed outcomes, with whole assets held out."""
    weight = work.options.prior_weight or PRIOR_WEIGHT
    compared = {}
    for kind, outcomes in _outcomes(work)[0].items():
        scored = [name for name, result in work.graded[kind].results.items() if result.check.group]
        compared[kind] = compare(outcomes, weight, scored, on_fold)
    return compared


def _outcomes(work: WorkList) -> tuple[dict[str, list[Outcome]], list[str]]:
    found = {
        kind: confirmed_outcomes(
            history, work.graded[kind].rules, _horizon_s(), work.options.forecast
        )
        for kind, history in work.histories.items()
    }
    unscored = sum(count for _, count in found.values())
    notes = [f"{unscored} outcome(s) had no baseline or no usable reading, and teach nothing."]
    outcomes = {kind: scored for kind, (scored, _) in found.items() if scored}
    if not outcomes:
        raise InputError(
            "There is nothing to learn from: put the grade that an inspection confirmed in a "
            f'column "outcome", on the row of that date. {notes[0] if unscored else ""}'.strip()
        )
    return outcomes, notes if unscored else []
