"""`creepage profile NAME`"""

from typing import Annotated

import typer

from creepage.cli.command import command
from creepage.core.errors import UsageError


def register(app: typer.Typer) -> None:
    app.command()(command(profile))


def profile(name: Annotated[str, typer.Argument(help="insulator, stator or arrester.")]) -> None:
    """Print a built-in profile, to copy, edit and pass to --profile."""
    from creepage.io.profile_file import BUILT_IN

    if name not in BUILT_IN:
        raise UsageError(f'The profile "{name}" is none of {", ".join(BUILT_IN)}.')
    typer.echo(BUILT_IN[name].read_text("utf-8"), nl=False)
