"""MATLAB files. Version 7.3 is HDF5, and its arrays stay in the file."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pymatreader

from creepage.core.options import ReadOptions
from creepage.core.recording import Recording
from creepage.io.arrays import Named, named_arrays, recording_of, scalar_of
from creepage.io.limits import require_loadable


def read_mat(path: Path, options: ReadOptions) -> Recording:
    with path.open("rb") as file:
        is_hdf5 = file.read(516)[512:] == b"\x89HDF"
    if is_hdf5:
        from creepage.io.hdf5 import read_hdf5

        return read_hdf5(path, options)
    declared = sum(
        math.prod(shape) * _item_bytes(kind) for _, shape, kind in pymatreader.whosmat(path)
    )
    require_loadable(max(declared, path.stat().st_size), path)
    arrays, settings = _contents(pymatreader.read_mat(path), "", str(path))
    return recording_of(arrays, settings, str(path), "MAT", options)


def _item_bytes(kind: str) -> int:
    return np.dtype(kind).itemsize if "int" in kind or kind == "single" else 8


def _contents(
    struct: dict[str, Any], prefix: str, place: str
) -> tuple[list[Named], dict[str, Any]]:
    """The arrays in a struct and under it, and its settings. A struct's own settings come first."""
    members = dict(_members(struct))
    leaves = {name: value for name, value in members.items() if not isinstance(value, dict)}
    settings = {n: s for n, value in leaves.items() if (s := _setting(value)) is not None}
    arrays: list[Named] = []
    inner: dict[str, Any] = {}
    for name, value in members.items():
        if isinstance(value, dict):
            more, nested = _contents(value, f"{prefix}{name}/", place)
            arrays += more
            inner = inner if more else nested | inner
        elif isinstance(value, np.ndarray):
            arrays += named_arrays(prefix + name, value, place, settings if prefix else {})
    return arrays, inner | settings


def _members(struct: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The cells of a cell array are numbered members."""
    for name, value in struct.items():
        if isinstance(value, list):
            yield from ((f"{name}{number}", cell) for number, cell in enumerate(value, 1))
        elif not name.startswith("__"):
            yield name, value


def _setting(value: Any) -> float | str | None:
    return None if isinstance(value, list) else scalar_of(value)
