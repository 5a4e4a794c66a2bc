"""HDF5 files: those of fibre interrogators, MATLAB 7.3, and plain arrays."""

import os
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from creepage.core.options import ReadOptions
from creepage.core.recording import Recording
from creepage.io.formats.arrays import Contents
from creepage.io.formats.hdf5_nodes import attributes_of, require_stored
from creepage.io.formats.interrogator import read_interrogator

_LONGEST_TEXT = 10_000  # Characters; a longer array is no setting.
_DRIVER = None if os.name == "nt" else "stdio"
"""We take no lock, so that a logger can go on writing. HDF5 refuses a second handle that differs
in this, unless its driver differs too. On Windows, this driver does not take Unicode names."""


def read_hdf5(path: Path, options: ReadOptions) -> Recording:
    # h5py closes the file once the last of its datasets is collected.
    file = h5py.File(path, "r", _DRIVER, locking=False)
    if recording := read_interrogator(file):
        return recording
    contents, matlab = Contents(path), False
    contents.groups[""] = attributes_of(file)
    pending, followed = _nodes(file, "")[::-1], set[Any]()
    while pending:
        name, node = pending.pop()
        if name.startswith("#") or {"MATLAB_empty", "MATLAB_object_decode"} & {*node.attrs}:
            continue
        if isinstance(node, h5py.Group):
            contents.groups[name] = attributes_of(node)
        elif isinstance(node, h5py.Dataset) and node.size:
            require_stored(node, path)
            matlab |= (kind := node.attrs.get("MATLAB_class")) is not None
            if h5py.check_ref_dtype(node.dtype) is h5py.Reference and "#refs#" in file:
                pending += _cells(name, node, followed)[::-1]
            elif kind == b"char" and node.size <= _LONGEST_TEXT:
                contents.add(name, np.array("".join(map(chr, node[()].ravel()))), {})
            elif kind not in (b"char", b"logical") or node.size == 1:
                # MATLAB stores columns first.
                contents.add(name, node, attributes_of(node), transposed=kind is not None)
    return contents.recording("MAT 7.3" if matlab else "HDF5", options)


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
