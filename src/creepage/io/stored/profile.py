"""Profiles from their name or their TOML file."""

import tomllib
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from creepage.core.errors import InputError, UsageError
from creepage.core.profile import HistoryRules, Profile
from creepage.io.decoding import decode

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("profiles").glob("*.toml"))}
_PHYSICS = {
    "quantities": (
        "stable",
        "drift",
        "wander",
        "least_scale",
        "spread",
        "like_spread",
        "coupling_deg",
        "effects",
    ),
    "conditions": ("reference", "season", "day"),
}


def load_profile(wanted: str | Path | Profile) -> Profile:
    """A built-in profile by name, or the user's from a file, which then names it."""
    if isinstance(wanted, Profile):
        return wanted
    if isinstance(wanted, str) and wanted in BUILT_IN:
        return _built_in(wanted)
    if not Path(wanted).is_file():
        raise UsageError(f'The profile "{wanted}" is no file and none of {", ".join(BUILT_IN)}.')
    return _parse(Path(wanted), name=Path(wanted).name)


@cache
def _built_in(name: str) -> Profile:
    return _parse(BUILT_IN[name], name)


def _parse(path: Path, name: str) -> Profile:
    try:
        document = tomllib.loads(decode(path.read_bytes(), None, path).text) | {"name": name}
        if isinstance(history := document.get("history"), dict):
            history.pop("compared_wet_days", None)  # A key of release 0.1.
        profile = Profile.model_validate(document)
        return profile if path in BUILT_IN.values() else _upgraded(profile)
    except (OSError, InputError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{path} is not a UTF-8 TOML file: {error}.") from error
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise UsageError(f"{path}: {'; '.join(faults)}.") from error


def _upgraded(profile: Profile) -> Profile:
    """A copy from release 0.1 has no check against peers, and none of the model's physics.

    It takes both from the built-in profile of its kind, and keeps all that it states.
    """
    rules = profile.history
    if not rules or any(check.compare == "peers" for check in rules.checks.values()):
        return profile
    if rules.kind not in BUILT_IN or not (ours := _built_in(rules.kind).history):
        return profile
    stated, physics = rules.model_dump(exclude_unset=True), ours.model_dump(exclude_unset=True)
    for table, keys in _PHYSICS.items():
        for name in stated.get(table, {}).keys() & physics.get(table, {}).keys():
            known = {key: value for key, value in physics[table][name].items() if key in keys}
            effects = known.get("effects", {})
            for condition in effects.keys() - rules.conditions.keys():
                del effects[condition]
            stated[table][name] = known | stated[table][name]
    followed = {check.quantity for check in rules.checks.values() if check.compare == "baseline"}
    for name, check in ours.checks.items():
        if check.compare == "peers" and check.quantity in followed:
            stated["checks"].setdefault(name, check)
    return profile.model_copy(update={"history": HistoryRules.model_validate(stated)})
