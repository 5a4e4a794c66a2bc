"""NumPy's .npy and .npz. Pickled objects are never loaded."""

import math
import struct
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from creepage.core.errors import InputError
from creepage.core.options import ReadOptions
from creepage.core.recording import Recording
from creepage.io.formats.arrays import Contents
from creepage.io.lazy import OpenFile, RawArray
from creepage.io.limits import require_loadable

_ZIP_HEADER = struct.Struct("<26xHH")


def read_numpy(path: Path, options: ReadOptions) -> Recording:
    file, contents = OpenFile(path), Contents(path)
    if file.stream.peek(2).startswith(b"PK"):
        _add_members(contents, file)
        return contents.recording("NumPy archive", options)
    shape, transposed, dtype = _header(file.stream)
    if dtype.hasobject:
        raise InputError(f"{path} holds pickled objects, which can run code; save plain arrays.")
    offset, flags = file.stream.tell(), {}
    rows = (path.stat().st_size - offset) // max(1, math.prod(shape[1:]) * dtype.itemsize)
    if rows < shape[0]:
        flags["truncated"] = f"The header promises {shape[0]:,} rows; the file holds {rows:,}."
        shape = (rows, *shape[1:])
    contents.add("", RawArray(file, offset, dtype, shape), {}, transposed)
    recording = contents.recording("NumPy", options)
    return replace(recording, flags={**recording.flags, **flags})


def _add_members(contents: Contents, file: OpenFile) -> None:
    with zipfile.ZipFile(file.stream) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        require_loadable(sum(each.file_size for each in members if each.compress_type), file.path)
        for member in members:
            with archive.open(member) as stream:
                name, (shape, transposed, dtype) = member.filename[:-4], _header(stream)
                size, start = math.prod(shape) * dtype.itemsize, stream.tell()
                if dtype.hasobject:
                    continue
                if size > member.file_size - start:
                    raise InputError(
                        f'{file.path}: "{name}" promises {size:,} bytes and holds fewer.'
                    )
                array: Any
                if member.compress_type or math.prod(shape) == 1:
                    array = np.frombuffer(stream.read(size), dtype).reshape(shape)
                else:
                    array = RawArray(file, _member_offset(file, member) + start, dtype, shape)
            contents.add(name, array, {}, transposed)


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape in storage order, whether that is the transpose, and the type."""
    version = npy.read_magic(stream)
    reader = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    shape, transposed, dtype = reader(stream)
    if len(shape) > 2:
        shape = tuple(length for length in shape if length != 1)
    return (shape[::-1] if transposed else shape) or (1,), transposed, dtype


def _member_offset(file: OpenFile, member: zipfile.ZipInfo) -> int:
    file.stream.seek(member.header_offset)
    name_and_extra = _ZIP_HEADER.unpack(file.stream.read(_ZIP_HEADER.size))
    return member.header_offset + _ZIP_HEADER.size + int(sum(name_and_extra))
