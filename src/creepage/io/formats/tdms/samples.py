"""Stretches of a TDMS channel, read straight from the file."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import numpy as np
from nptdms.base_segment import RawChannelDataChunk
from nptdms.common import ObjectPath
from nptdms.scaling import get_scaling
from numpy.typing import NDArray

from creepage.core.errors import InputError
from creepage.core.recording import Channel
from creepage.io.formats.tdms.index import Index, Place
from creepage.io.lazy import SEEK_BYTES, Lazy, OpenFile, converter_range

_MOST_READ_BYTES = 1 << 24  # Bounds the memory.


class FileStreams:
    """The streams of a file, by channel and scale."""

    def __init__(self, file: OpenFile, index: Index) -> None:
        self.place, self.runs = str(file.path), np.array(index.runs).reshape(-1, 4)
        self._file, self._index = file, index
        # Channels of one shape share their ends, and those of one stretch often follow each other.
        self.ends, self.bytes_at = cache(self._ends), lru_cache(maxsize=1)(self._bytes_at)
        self.streams: dict[str, dict[int | None, Stream]] = {}
        for key in dict.fromkeys(key for layout in index.layouts for key in layout):
            if len(stream := Stream(self, [layout.get(key) for layout in index.layouts])):
                self.streams.setdefault(key[0], {})[key[1]] = stream

    def _ends(self, counts: tuple[int, ...]) -> NDArray[np.int64]:
        """Values up to the end of each run, given those in a chunk of each layout."""
        per_run = np.array(counts, np.int64)[self.runs[:, 1]] * self.runs[:, 2]
        return np.concatenate([[0], np.cumsum(per_run)])

    def _bytes_at(self, position: int, size: int) -> NDArray[np.uint8]:
        self._file.fill(block := np.empty(size, np.uint8), position)
        return block

    def rows(self, paths: list[str]) -> Lazy | None:
        """These channels as rows, if they are unscaled and interleaved with nothing between."""
        if any(map(self._scaling, paths)):
            return None
        joined: list[Place | None] = []
        for layout in self._index.layouts:
            first, *_ = places = [layout.get((path, None)) for path in paths]
            for at, place in enumerate(places):
                if place != (
                    first and first._replace(inset=first.inset + at * first.dtype.itemsize)
                ):
                    return None
            joined.append(first and first._replace(dtype=np.dtype((first.dtype, len(paths)))))
        return Stream(self, joined).samples

    def _scaling(self, path: str) -> Any:
        levels = path, ObjectPath.from_string(path).group_path(), "/"
        return get_scaling(*(self._index.properties.get(level, {}) for level in levels))

    def channel(self, path: str) -> Channel:
        streams, own = self.streams[path], self._index.properties.get(path, {})
        limits = converter_range(next(iter(streams.values())).dtype)
        if (scaling := self._scaling(path)) is None:
            pending = own.get("NI_Scaling_Status") == "unscaled" and own.get("NI_Number_Of_Scales")
            if pending or None not in streams:
                raise InputError(
                    f"{self.place}, channel {path}: its scaling is missing or of an unknown type; "
                    "save scaled values instead."
                )
            return Channel(None, None, streams[None].samples, limits)

        def scaled(raw: dict[int | None, NDArray[Any]]) -> Any:
            return scaling.scale(RawChannelDataChunk(raw.get(None), raw))

        def cut(part: slice) -> Any:
            return scaled({scale: stream.cut(part) for scale, stream in streams.items()})

        if limits:
            with np.errstate(all="ignore"):
                low, high = sorted(scaled(dict.fromkeys(streams, np.array(limits))).tolist())
            limits = (low, high) if low < high else None
        return Channel(None, None, Lazy(cut, min(map(len, streams.values())), self.place), limits)


class Stream:
    """One sequence of raw values."""

    def __init__(self, store: FileStreams, places: list[Place | None]) -> None:
        self._store, self._places = store, places
        self._ends = store.ends(tuple(place.values if place else 0 for place in places))
        self.dtype = next(place.dtype for place in places if place)

    def __len__(self) -> int:
        return int(self._ends[-1])

    @property
    def samples(self) -> Lazy:
        return Lazy(self.cut, len(self), self._store.place)

    def samples_before(self, positions: NDArray[np.floating]) -> NDArray[np.int64]:
        """How many values lie before each of these segment positions."""
        starts, _, chunks, pitches = self._store.runs.T
        run = np.maximum(np.searchsorted(starts, positions) - 1, 0)
        passed = np.clip(np.ceil((positions - starts[run]) / pitches[run]), 0, chunks[run])
        return self._ends[run] + np.diff(self._ends)[run] // chunks[run] * passed.astype(np.int64)

    def cut(self, part: slice) -> NDArray[Any]:
        start, stop, native = part.start, part.stop, self.dtype.base.newbyteorder("=")
        values = np.empty((max(0, stop - start), *self.dtype.shape), native)
        filled = 0
        for piece in self._pieces(start, stop):
            count = piece.shape[0] * piece.shape[1]
            values[filled : filled + count].reshape(piece.shape)[...] = piece
            filled += count
        return values

    def _pieces(self, start: int, stop: int) -> Iterator[NDArray[Any]]:
        """Views of chunks by values: part of one chunk, or as many whole ones as fit a read."""
        while start < stop:
            run = int(self._ends.searchsorted(start, side="right")) - 1
            position, layout, chunks, pitch = self._store.runs[run].tolist()
            place = self._places[layout]
            assert place is not None
            chunk, skipped = divmod(start - int(self._ends[run]), place.values)
            count = min(place.values - skipped, stop - start, _MOST_READ_BYTES // place.stride + 1)
            whole = 1
            if count == place.values and pitch - count * place.stride < SEEK_BYTES:
                whole = min(chunks - chunk, (stop - start) // count, _MOST_READ_BYTES // pitch or 1)
            block = self._store.bytes_at(
                position + chunk * pitch + place.start + skipped * place.stride,
                (whole - 1) * pitch + count * place.stride,
            )
            yield np.ndarray((whole, count), place.dtype, block, place.inset, (pitch, place.stride))
            start += whole * count
