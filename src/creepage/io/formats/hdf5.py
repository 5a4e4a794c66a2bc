"""HDF5 files: those of fibre interrogators, MATLAB 7.3, and plain arrays."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py

from creepage.core.options import ReadOptions
from creepage.core.recording import Recording
from creepage.io.formats.arrays import Named, named_arrays, recording_of, scalar_of
from creepage.io.formats.hdf5_nodes import attributes_of, require_stored
from creepage.io.formats.interrogator import read_interrogator
from creepage.io.metadata import setting

_LONGEST_TEXT = 10_000  # Characters; a longer array is no setting.
_DRIVER = None if os.name == "nt" else "stdio"
"""We take no lock, so that a logger can go on writing. HDF5 refuses a second handle that differs
in this, unless its driver differs too. On Windows, this driver does not take Unicode names."""


def read_hdf5(path: Path, options: ReadOptions) -> Recording:
    # h5py closes the file once the last of its datasets is collected.
    file, place = h5py.File(path, "r", _DRIVER, locking=False), str(path)
    if recording := read_interrogator(file):
        return recording
    datasets: dict[str, h5py.Dataset] = {}
    by_group = {"": attributes_of(file)}
    pending, followed = _nodes(file, "")[::-1], set[Any]()
    while pending:
        name, node = pending.pop()
        group, _, leaf = name.rpartition("/")
        if name.startswith("#") or {"MATLAB_empty", "MATLAB_object_decode"} & {*node.attrs}:
            continue
        if isinstance(node, h5py.Group):
            by_group[name] = attributes_of(node)
        elif isinstance(node, h5py.Dataset) and node.size:
            require_stored(node, place)
            if h5py.check_ref_dtype(node.dtype) is h5py.Reference and "#refs#" in file:
                pending += _cells(name, node, followed)[::-1]
            elif (value := _setting(node)) is not None:
                by_group.setdefault(group, {}).setdefault(leaf, value)
            elif node.attrs.get("MATLAB_class") not in (b"char", b"logical"):
                datasets[name] = node
    arrays = [a for name, node in datasets.items() for a in _arrays(name, node, by_group, place)]
    matlab = any("MATLAB_class" in node.attrs for node in datasets.values())
    settings = _agreed(by_group, datasets) | by_group[""]
    return recording_of(arrays, settings, place, "MAT 7.3" if matlab else "HDF5", options)


def _nodes(group: h5py.Group, prefix: str) -> list[tuple[str, Any]]:
    found: list[tuple[str, Any]] = []
    group.visititems(lambda name, node: found.append((prefix + name, node)))
    return found


def _cells(name: str, node: h5py.Dataset, followed: set[Any]) -> list[tuple[str, Any]]:
    """MATLAB keeps cells, and the fields of an array of structs, apart under `#refs#`."""
    stem, slash, leaf = (name, "", "") if "MATLAB_class" in node.attrs else name.rpartition("/")
    found = []
    for number, reference in enumerate(node[()].ravel(), 1):
        if (cell := node.file[reference]) not in followed:
            followed.add(cell)
            found.append((own := f"{stem}{number if node.size > 1 else ''}{slash}{leaf}", cell))
            if isinstance(cell, h5py.Group):
                found += _nodes(cell, f"{own}/")
    return found


def _setting(node: h5py.Dataset) -> float | str | None:
    if node.attrs.get("MATLAB_class") == b"char" and node.size <= _LONGEST_TEXT:
        return "".join(map(chr, node[()].ravel()))
    return scalar_of(node[()]) if node.size == 1 else None


def _arrays(name: str, node: h5py.Dataset, by_group: dict[str, Any], place: str) -> list[Named]:
    """A dataset inherits the settings of the groups that it lies in, but for the root."""
    settings, parts = attributes_of(node), name.split("/")
    for depth in range(len(parts) - 1, 0, -1):
        inherited = by_group.get("/".join(parts[:depth]), {})
        settings |= {key: value for key, value in inherited.items() if key not in settings}
    # MATLAB stores columns first.
    arrays = named_arrays(name, node, place, settings, transposed="MATLAB_class" in node.attrs)
    # The packing of NetCDF, and of Keysight's oscilloscopes.
    factor = setting(settings, "scalefactor", "yinc")
    offset = setting(settings, "addoffset", "yorg")
    if isinstance(factor, float) and node.dtype.kind in "iu":
        return [replace(array, factor=factor, offset=float(offset or 0)) for array in arrays]
    return arrays


def _agreed(by_group: dict[str, Any], datasets: dict[str, Any]) -> dict[str, float | str]:
    """Settings from groups of metadata alone, where no two of them disagree."""
    with_data = {name[:at] for name in datasets for at, mark in enumerate(name) if mark == "/"}
    seen: dict[str, set[float | str]] = {}
    for group in by_group.keys() - with_data - {""}:
        for name, value in by_group[group].items():
            seen.setdefault(name, set()).add(value)
    return {name: values.pop() for name, values in sorted(seen.items()) if len(values) == 1}
