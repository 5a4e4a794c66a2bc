"""The one pipeline from readings to a work list, whatever the readings come from."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from creepage.assess.assets import assess_assets
from creepage.assess.comparison import Compared, compare
from creepage.assess.future import leaps_ahead, worse_of_both
from creepage.assess.learning import PRIOR_WEIGHT, learn
from creepage.assess.outcomes import confirmed_outcomes, fingerprint
from creepage.assess.tracks import Tracked, track_history
from creepage.core.assessment import INSPECTED_WORSE, Assessment, AssessOptions, by_risk
from creepage.core.errors import InputError, UsageError
from creepage.core.history import History
from creepage.core.learned import Learned, Outcome
from creepage.core.options import TableOptions
from creepage.core.profile import Profile
from creepage.core.text import listed
from creepage.io.history import find_profile, history_rules, read_histories
from creepage.io.learned import read_learned, write_learned

Tables = Mapping[str, Learned]
"""Learned tables by kind of asset."""

_ROW_FLAGS = (
    "repeated",
    "conflicting",
    "gaps",
    "zero",
    "impossible",
    "above_whole",
    "stuck",
    "future",
)


@dataclass(frozen=True, eq=False)
class WorkList:
    assessments: Sequence[Assessment]
    """Worst first."""
    tracked: Mapping[str, Tracked]
    """By kind: every reading as it was judged, for plots and for learning."""
    learned: Tables
    """The tables that were applied."""
    options: AssessOptions
    notes: tuple[str, ...] = ()

    @property
    def simulated(self) -> bool:
        return any(assessment.simulated for assessment in self.assessments)


def assess_table(
    path: str | Path,
    *,
    profile: str | Path | Profile | None = None,
    learned: str | Path | Tables | None = None,
    options: AssessOptions | None = None,
    reading: TableOptions | None = None,
) -> WorkList:
    """Grade every asset in a table of readings."""
    tables = read_learned(learned) if isinstance(learned, str | Path) else learned
    readings = read_histories(path, profile, reading)
    work = assess_histories(readings.histories, learned=tables, options=options)
    return replace(work, notes=readings.notes + work.notes)


def assess_histories(
    histories: Iterable[tuple[str | Path | Profile, History]],
    *,
    learned: Tables | None = None,
    options: AssessOptions | None = None,
) -> WorkList:
    """Grade one history for each kind, with its profile. Pass an asset's sisters along with it."""
    options = options or AssessOptions()
    assessments, tracked, applied, notes = [], {}, {}, []
    for wanted, history in histories:
        profile = find_profile(wanted)
        rules = history_rules(profile)
        if rules.kind in tracked:
            raise UsageError(f"Two histories are of the kind {rules.kind}; pass them as one.")
        tracked[rules.kind] = track_history(history, rules)
        table = (learned or {}).get(rules.kind)
        if table is not None:
            applied[rules.kind] = table
            if table.fingerprint != fingerprint(rules, options.forecast):
                notes.append(
                    f"The {rules.kind} table was learned with other limits or another --forecast, "
                    "so its scores may not mean the same; learn it again."
                )
        elif learned is not None:
            notes.append(f"Nothing was learned for the kind {rules.kind}; it is graded untrained.")
        grading = (profile.name, table, options.forecast)
        graded = assess_assets(tracked[rules.kind], *grading)
        if (ahead := leaps_ahead(history)).any():
            so_far = assess_assets(track_history(history.take(~ahead), rules), *grading)
            graded = worse_of_both(
                graded, so_far, {history.assets[i] for i in history.asset[ahead]}
            )
        assessments += graded
    flags = Counter(flag for assessment in assessments for flag in assessment.flags)
    if found := [f"{flag} ({flags[flag]})" for flag in _ROW_FLAGS if flags[flag]]:
        notes.append(f"Assets with faulty rows, as their reasons explain: {', '.join(found)}.")
    if worse := [a.asset for a in assessments if INSPECTED_WORSE in a.flags]:
        notes.append(
            f"{len(worse):,} asset(s) were worse on inspection than their place in the list shows; "
            f"see their actions: {listed(worse, 10)}."
        )
    return WorkList(by_risk(assessments), tracked, applied, options, tuple(notes))


def learn_tables(work: WorkList, *earlier: Tables) -> tuple[dict[str, Learned], list[str]]:
    """The earlier tables with the confirmed outcomes of `work` added, and what was done."""
    outcomes, notes = _outcomes(work)
    tables = {}
    for kind in sorted({*outcomes, *(kind for known in earlier for kind in known)}):
        olds = [known[kind] for known in earlier if kind in known]
        marks = {old.fingerprint for old in olds}
        simulated = any(old.simulated for old in olds)
        if kind in outcomes:
            marks.add(fingerprint(work.tracked[kind].rules, work.options.forecast))
            simulated |= work.tracked[kind].timeline.history.simulated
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
        last = olds[-1] if olds else None
        tables[kind] = learn(
            [*before, *outcomes.get(kind, ())],
            fingerprint=marks.pop(),
            simulated=simulated,
            prior_weight=work.options.prior_weight or (last.prior_weight if last else PRIOR_WEIGHT),
            item_quantile=work.options.item_quantile or (last.item_quantile if last else None),
        )
        total, known = len(tables[kind].outcomes), len({(o.asset, o.time) for o in before})
        notes.append(f"The {kind} table rests on {total} outcome(s), {total - known} of them new.")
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
        scored = [name for name, track in work.tracked[kind].tracks.items() if track.check.group]
        compared[kind] = compare(outcomes, weight, scored, on_fold)
    return compared


def _outcomes(work: WorkList) -> tuple[dict[str, list[Outcome]], list[str]]:
    found = {k: confirmed_outcomes(t, work.options.forecast) for k, t in work.tracked.items()}
    unscored = sum(count for _, count in found.values())
    notes = [f"{unscored} outcome(s) had no baseline or no usable reading, and teach nothing."]
    outcomes = {kind: scored for kind, (scored, _) in found.items() if scored}
    if not outcomes:
        raise InputError(
            "There is nothing to learn from: put the grade that an inspection confirmed in a "
            f'column "outcome", on the row of that date. {notes[0] if unscored else ""}'.strip()
        )
    return outcomes, notes if unscored else []
