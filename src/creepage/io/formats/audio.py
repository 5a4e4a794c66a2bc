"""WAV (with RF64 and GUANO), FLAC, Ogg and MP3, in fractions of full scale."""

import io
import re
import struct
import threading
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from creepage.core.errors import InputError
from creepage.core.options import ReadOptions
from creepage.core.recording import Channel, Recording
from creepage.core.samples import Floats
from creepage.core.units import FULL_SCALE
from creepage.io.lazy import Lazy, Matrix, OpenFile
from creepage.io.limits import require_loadable
from creepage.io.metadata import simulated_flag

_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_READ_AS = {"PCM_32": "float64", "DOUBLE": "float64"}
_MOST_CHUNKS = 1000  # With the next, it bounds the scan of a damaged header.
_MOST_TAG_BYTES = 1 << 20
_EXPANSION_IN_NAME = re.compile(r"(?<![A-Za-z])TE[_-]?\d+(?![A-Za-z])")


class _Frames:
    """Frames by channels, sliced like an array. soundfile closes the file when it is collected."""

    def __init__(self, path: Path, sound: soundfile.SoundFile, length: int) -> None:
        self.shape = (length, sound.channels)
        self._path, self._sound, self._lock = path, sound, threading.Lock()
        self._dtype = _READ_AS.get(sound.subtype, "float32")

    def __getitem__(self, where: tuple[slice, slice]) -> NDArray[Any]:
        start, stop, _ = where[0].indices(self.shape[0])
        count = max(0, stop - start)
        with self._lock:
            if count:
                self._sound.seek(start)
            frames: NDArray[Any] = self._sound.read(count, self._dtype, always_2d=True)
        if len(frames) < count:
            raise InputError(f"{self._path} ends or is damaged at sample {start + len(frames):,}.")
        return frames[:, where[1]]


class _Unsized(io.BufferedReader):
    """A WAV file in which a data size of zero reads as "up to the end"."""

    def __init__(self, path: Path, size_at: int) -> None:
        super().__init__(io.FileIO(path))
        self._size_at = size_at

    def readinto(self, buffer: Any) -> int:
        start, count = self.tell(), super().readinto(buffer)
        for at in range(max(start, self._size_at), min(start + count, self._size_at + 4)):
            buffer[at - start] = b"\xff"
        return count

    def __del__(self) -> None:
        self.close()


@dataclass
class _Riff:
    """What soundfile does not tell of a WAV file."""

    promised_bytes: int = 0
    data_at: int = 0
    unwritten_size_at: int | None = None
    frame_bytes: int = 0
    tags: dict[bytes, bytes] = field(default_factory=dict)


def read_audio(path: Path, options: ReadOptions) -> Recording:
    riff = _scan_riff(path)
    flags = {}
    if riff.unwritten_size_at:
        flags["truncated"] = "The recorder never finished the header; all that is there is read."
    sound = soundfile.SoundFile(_Unsized(path, at) if (at := riff.unwritten_size_at) else path)
    length = promised = sound.frames
    frames: Any = None
    if sound.format in ("OGG", "MP3"):
        # Their decoders do not seek to the sample, so they are read once.
        require_loadable(4 * promised * sound.channels, path)
        length = len(frames := sound.read(promised, "float32", always_2d=True))
        flags["lossy_audio"] = f"{sound.format} compression drops high and faint sounds."
    elif sound.format == "FLAC":
        length = _decodable_frames(path, promised)
    elif riff.frame_bytes and sound.subtype in (*_BITS, "FLOAT", "DOUBLE"):
        promised = riff.promised_bytes // riff.frame_bytes
    if length < promised:
        flags["truncated"] = f"The header promises {promised:,} samples; the file holds {length:,}."
    rate_hz, notes = _true_rate(sound.samplerate, riff.tags.get(b"guan", b""))
    if not notes and _EXPANSION_IN_NAME.search(path.stem) and options.rate_hz is None:
        flags["time_expansion"] = (
            f"The name suggests a time-expanded recording, but the file states only {rate_hz:g} Hz;"
            " pass --rate with the true rate."
        )
    texts = [*sound.copy_metadata().values(), *(t.decode("latin-1") for t in riff.tags.values())]
    matrix = Matrix(_Frames(path, sound, length) if frames is None else frames, str(path))
    highest = 1 - 2.0 ** (1 - _BITS[sound.subtype]) if sound.subtype in _BITS else None
    limits = (-1.0, highest) if highest else _float_range(matrix)
    columns = _columns(path, riff, sound, matrix)
    return Recording(
        channels=tuple(Channel(None, FULL_SCALE, column, limits) for column in columns),
        rate_hz=rate_hz,
        format=sound.format,
        flags=flags | simulated_flag(texts),
        notes=(f"{sound.subtype_info}; values are fractions of full scale.", *notes),
    )


def _columns(path: Path, riff: _Riff, sound: soundfile.SoundFile, matrix: Matrix) -> list[Lazy]:
    """soundfile unpacks a 16- or 24-bit WAV file four times more slowly than this."""
    (length, count), size = matrix.shape, _BITS.get(sound.subtype, 0) // 8
    if size not in (2, 3) or not riff.data_at or riff.frame_bytes != size * count:
        return list(map(matrix.column, range(count)))
    # Three bytes and the one before them make a word, whose shift drops that byte.
    file, spare, word = OpenFile(path), size % 2, np.dtype(f"<i{size + size % 2}")

    def unpack(channel: int, part: slice) -> Floats:
        frames = part.stop - part.start
        data = np.empty(max(0, (frames - 1) * riff.frame_bytes + word.itemsize), np.uint8)
        file.fill(data, riff.data_at + part.start * riff.frame_bytes + channel * size - spare)
        words = np.ndarray(max(0, frames), word, data, strides=(riff.frame_bytes,))
        values = (words >> 8 if spare else words).astype(np.float32)
        return np.multiply(values, 2.0 ** (1 - 8 * size), out=values)

    return [Lazy(partial(unpack, channel), length, str(path)) for channel in range(count)]


def _float_range(matrix: Matrix) -> tuple[float, float] | None:
    """Float files may hold physical values beyond 1, which is then no limit."""
    step = max(1, len(matrix) // 16)
    probes = (matrix.read(start, start + 8192) for start in range(0, len(matrix), step))
    return None if any((np.abs(probe) > 1).any() for probe in probes) else (-1.0, 1.0)


def _scan_riff(path: Path) -> _Riff:
    riff, file = _Riff(), OpenFile(path)
    stream, end = file.stream, path.stat().st_size
    if stream.read(12)[:4] not in (b"RIFF", b"RF64", b"BW64"):
        return riff
    for _ in range(_MOST_CHUNKS):
        if len(header := stream.read(8)) < 8:
            break
        name, size = struct.unpack("<4sI", header)
        start = stream.tell()
        if name == b"data":
            large, riff.data_at = riff.tags.get(b"ds64"), riff.data_at or start
            size = int.from_bytes(large[8:16], "little") if large else size
            # A stream of unknown length is written with the largest size.
            riff.promised_bytes = 0 if size == 0xFFFFFFFF else size
            if not size and not stream.read(4).isalpha():
                riff.unwritten_size_at = start - 4
                break
        elif name in (b"fmt ", b"ds64", b"guan", b"LIST"):
            riff.tags[name] = stream.read(min(size, _MOST_TAG_BYTES))
        stream.seek(min(start + size, end))
        # Some recorders leave out the byte that pads a chunk of odd length.
        if size % 2 and stream.read(1) not in (b"\0", b""):
            stream.seek(-1, 1)
    riff.frame_bytes = int.from_bytes(riff.tags.get(b"fmt ", b"")[12:14], "little")
    return riff


def _true_rate(header_hz: int, guano_chunk: bytes) -> tuple[float, tuple[str, ...]]:
    """GUANO's `Samplerate` is the rate of recording: the header's times the expansion `TE`."""
    fields = dict(re.findall(rb"(?m)^\s*(TE|Samplerate)\s*:\s*(\d+\.?\d*)", guano_chunk))
    expansion, stated_hz = float(fields.get(b"TE", 1)) or 1, float(fields.get(b"Samplerate", 0))
    if expansion == 1:
        return float(header_hz), ()
    rate_hz = stated_hz if stated_hz > header_hz else header_hz * expansion
    return rate_hz, (f"Time-expanded {expansion:g} times (GUANO); the header says {header_hz} Hz.",)


def _decodable_frames(path: Path, promised: int) -> int:
    """How much of a FLAC file is there, by bisection. A failed seek spoils the decoder."""

    def lacks(count: int) -> bool:
        try:
            with soundfile.SoundFile(path) as sound:
                sound.seek(count - 1)
                return not len(sound.read(1))
        except soundfile.LibsndfileError:
            return True

    return bisect_left(range(1, promised), True, key=lacks) if lacks(promised) else promised
