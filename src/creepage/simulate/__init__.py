"""Physics-based simulators with known truth. Every file that they write is marked as simulated.

A simulator's module offers `CONDITIONS`, the first of which is healthy, and
`save(stem, condition, seed)`, which writes one specimen that needs no reading option and returns
its path. Each seed is another specimen.
"""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from creepage.core.errors import UsageError

SIMULATORS = ("leakage", "ultrasound", "discharge", "fibre", "arrester")


def simulator(method: str) -> ModuleType:
    if method not in SIMULATORS:
        raise UsageError(f'The simulator "{method}" is none of {", ".join(SIMULATORS)}.')
    return import_module(f"{__name__}.{method}")


def require_condition(condition: str, conditions: tuple[str, ...]) -> None:
    if condition not in conditions:
        raise UsageError(f'The condition "{condition}" is none of {", ".join(conditions)}.')


def write_dataset(method: str, folder: Path, *, specimens: int = 3, seed: int = 0) -> list[Path]:
    """A subfolder per condition, with that many specimens in each."""
    module = simulator(method)
    return [
        module.save(
            folder / condition / f"simulated-{seed}-{number + 1}",
            condition,
            (seed * len(module.CONDITIONS) + index) * 1_000_003 + number,
        )
        for index, condition in enumerate(module.CONDITIONS)
        for number in range(specimens)
    ]
