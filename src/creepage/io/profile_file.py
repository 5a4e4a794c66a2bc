"""Profiles from their name or their TOML file."""

import tomllib
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from creepage.core.errors import UsageError
from creepage.core.profile import Profile

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("profiles").glob("*.toml"))}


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
        return Profile.model_validate(tomllib.loads(path.read_text("utf-8-sig")) | {"name": name})
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{path} is not a UTF-8 TOML file: {error}.") from error
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise UsageError(f"{path}: {'; '.join(faults)}.") from error
