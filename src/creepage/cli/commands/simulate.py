"""`creepage simulate METHOD DIR`"""

from pathlib import Path
from typing import Annotated

import typer

from creepage.cli.command import command
from creepage.simulate import SIMULATORS, write_dataset


def register(app: typer.Typer) -> None:
    app.command()(command(simulate))


def simulate(
    method: Annotated[str, typer.Argument(help=f"One of {', '.join(SIMULATORS)}.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False)],
    specimens: Annotated[int, typer.Option(min=1, help="Recordings per condition.")] = 3,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other specimens.")] = 0,
) -> None:
    """Write simulated recordings of known condition, a subfolder per condition."""
    from creepage.cli.terminal import say

    written = write_dataset(method, folder, specimens=specimens, seed=seed)
    say(f"{len(written)} simulated files are in {folder}")
