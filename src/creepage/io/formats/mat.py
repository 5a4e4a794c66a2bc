"""MATLAB files. Version 7.3 is HDF5, and its arrays stay in the file."""

import io
import math
import mmap
import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from creepage.core.options import ReadOptions
from creepage.core.recording import Recording
from creepage.io.formats.arrays import Contents
from creepage.io.limits import MOST_LOADED_BYTES, require_loadable

_HEADER = 128  # Bytes. This and the codes below are those of the MAT 5 format.
_MATRIX, _COMPRESSED = 14, 15
_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, _MATRIX, 16, 17, 18}
_CONTAINERS, _SPARSE, _LAST_NUMERIC, _OPAQUE = {1, 2, 3, 16}, 5, 15, 17
_COMPLEX = 1 << 11

Content = bytes | mmap.mmap


def read_mat(path: Path, options: ReadOptions) -> Recording:
    with path.open("rb") as file:
        is_hdf5 = file.read(516)[512:] == b"\x89HDF"
    if is_hdf5:
        from creepage.io.formats.hdf5 import read_hdf5

        return read_hdf5(path, options)
    require_loadable(path.stat().st_size, path)
    with warnings.catch_warnings(action="ignore"):
        variables = scipy.io.loadmat(checked_mat(path), simplify_cells=True)
    _add(contents := Contents(path), "", variables)
    return contents.recording("MAT", options)


def _add(contents: Contents, path: str, value: Any) -> None:
    """A struct is a group, and the cells of a cell array are numbered."""
    if isinstance(value, dict):
        for name in (name for name in value if not name.startswith("__")):
            _add(contents, f"{path}/{name}".removeprefix("/"), value[name])
    elif isinstance(value, list) or getattr(value, "dtype", 0) == "O":
        for number, cell in enumerate(value if isinstance(value, list) else value.ravel("F"), 1):
            _add(contents, f"{path}{number}", cell)
    elif isinstance(value, str | int | float | np.ndarray):
        contents.add(path, np.asarray(value), {})


def checked_mat(path: Path) -> Path | io.BytesIO:
    """The file, or its expanded content, once its structure is checked: SciPy crashes on damage."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as stored:
        # Version 4 starts with a small number, and later ones with text.
        if 0 in stored[:4]:
            return path
        order = "<" if stored[126:128] == b"IM" else ">"
        elements = list(_elements(stored, _HEADER, len(stored), order))
        content: Content = stored
        if any(kind == _COMPRESSED for kind, _, _ in elements):
            parts, size = [stored[:_HEADER]], 0
            for kind, start, end in elements:
                part = stored[start - 8 : end]
                if kind == _COMPRESSED:
                    part = zlib.decompressobj().decompress(part[8:], MOST_LOADED_BYTES + 1)
                require_loadable(size := size + len(part), path)
                parts.append(part)
            content = b"".join(parts)
        for _, start, end in _elements(content, _HEADER, len(content), order):
            _check_matrix(content, start, end, order)
        return io.BytesIO(content) if isinstance(content, bytes) else path


def _require(sound: bool) -> None:
    if not sound:
        raise ValueError("it is not a sound MAT file")


def _elements(content: Content, at: int, end: int, order: str) -> Iterator[tuple[int, int, int]]:
    """The type, start and end of each element's data."""
    while at + 8 <= end:
        kind, size = struct.unpack_from(f"{order}II", content, at)
        at += 8
        if kind >> 16:
            yield kind & 0xFFFF, at - 4, at - 4 + min(4, kind >> 16)
        else:
            _require(at + size <= end)
            yield kind, at, at + size
            at += size + (-size % 8 if kind != _COMPRESSED else 0)


def _check_matrix(content: Content, start: int, end: int, order: str) -> None:
    """Flags, dimensions and a name, then values of known types or further matrices."""
    if not (parts := list(_elements(content, start, end, order))):
        return
    types = {part[0] for part in parts}
    _require(len(parts) >= 3 and parts[0] == (6, start + 8, start + 16) and types <= _TYPES)
    (flags,), (_, first, last) = struct.unpack_from(f"{order}I", content, start + 8), parts[1]
    if (kind := flags & 0xFF) in _CONTAINERS:
        shape = struct.unpack_from(f"{order}{(last - first) // 4}I", content, first)
        _require(math.prod(shape) <= end - start)
    elif kind != _OPAQUE:
        wanted = 4 + bool(flags & _COMPLEX) + 2 * (kind == _SPARSE)
        _require(kind <= _LAST_NUMERIC and len(parts) == wanted and _MATRIX not in types)
    for part, first, last in parts:
        if part == _MATRIX:
            _check_matrix(content, first, last, order)
