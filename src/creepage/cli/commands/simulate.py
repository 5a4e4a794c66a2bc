"""`creepage simulate METHOD DIR`"""

from pathlib import Path
from typing import Annotated

import typer

from creepage.cli.command import command
from creepage.simulate import EXPERIMENTS, NAMES, write_dataset


def register(app: typer.Typer) -> None:
    app.command()(command(simulate))


def simulate(
    method: Annotated[str, typer.Argument(help=f"One of {', '.join(NAMES)}.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", file_okay=False)],
    specimens: Annotated[
        int | None,
        typer.Option(
            min=1, max=10_000, help="Specimens per condition or arrangement; bars; a fleet's bays."
        ),
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help=f"Of each recording of {', '.join(EXPERIMENTS)}."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other specimens.")] = 0,
) -> None:
    """Write simulated recordings of known condition, a paper's experiment, or a fleet's table."""
    from creepage.cli.terminal import say

    written = write_dataset(method, folder, specimens=specimens, seed=seed, duration_s=duration)
    if len(written) == 1:
        say(f"The simulated table is {written[0]}")
    else:
        say(f"{len(written)} simulated files are in {folder}")
