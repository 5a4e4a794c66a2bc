"""National Instruments TDMS. npTDMS parses the metadata and applies the scaling."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from nptdms.common import ObjectPath
from nptdms.log import log_manager

from creepage.core.errors import InputError
from creepage.core.options import ReadOptions
from creepage.core.recording import Channel, Grid, Recording
from creepage.core.units import parse_unit
from creepage.io.formats.arrays import Named, clock_timing
from creepage.io.formats.rates import of_one_rate
from creepage.io.formats.tdms.index import Index, scan
from creepage.io.formats.tdms.samples import FileStreams
from creepage.io.lazy import Lazy, OpenFile, grid_of
from creepage.io.limits import require_few_channels
from creepage.io.metadata import (
    START_TIME,
    Metadata,
    simulated_flag,
    stated_rate_hz,
    stated_signal_unit,
)
from creepage.io.names import is_time_name, split_unit
from creepage.io.timing import Timing

# What npTDMS would print becomes our flags.
log_manager.set_level(logging.ERROR)

_YEAR_S = 3e7  # An earlier start time is relative, or was never set.
_LEAST_GAP_S = 0.01
"""Start times set by software wander by a few milliseconds."""


def read_tdms(path: Path, options: ReadOptions) -> Recording:
    file = OpenFile(path)
    index = scan(file)
    store, flags = FileStreams(file, index), dict(index.flags)
    require_few_channels(len(store.streams), path)
    paths = [ObjectPath.from_string(name) for name in store.streams]
    names = _names(paths)
    root = _plain(index.properties.get("/", {}))
    root_hz = stated_rate_hz(root)
    clocks: dict[str, Named] = {}
    channels, rates_hz, signals = [], [], []
    for name, item in zip(names, paths, strict=True):
        own, group = (_plain(index.properties.get(str(p), {})) for p in (item, item.group_path()))
        unit = stated_signal_unit(own) or split_unit(name)[1]
        if clock := _clock(store, item, own):
            clocks.setdefault(item.group, clock)
            continue
        channels.append(replace(store.channel(str(item)), name=name, unit=unit))
        rates_hz.append(_rate_hz(own, stated_rate_hz(group) or root_hz))
        signals.append(item)
    if not channels:
        raise InputError(f"{path} holds no channel of numbers.")
    timings = {group: clock_timing(clock, None) for group, clock in clocks.items()}
    timed = [
        timings[item.group]
        if rate_hz is None and item.group in clocks and len(clocks[item.group].data) >= len(channel)
        else Timing(rate_hz)
        for item, channel, rate_hz in zip(signals, channels, rates_hz, strict=True)
    ]
    kept, _, others = of_one_rate(channels, [timing.rate_hz for timing in timed], options)
    starts_s = _starts_s(index, [signals[i] for i in kept], clocks)
    channels = [replace(channels[i], start_s=s) for i, s in zip(kept, starts_s, strict=True)]
    texts = (value for properties in index.properties.values() for value in properties.values())
    return _with_gaps(timed[kept[0]], index, store, str(signals[kept[0]])).recording(
        channels=tuple(channels),
        format="TDMS",
        grid=_grid(channels, store.rows([str(signals[i]) for i in kept]), root),
        attributes=root | _start(index, str(signals[kept[0]])),
        flags=flags | others | simulated_flag(texts),
        notes=(f"{index.segments:,} TDMS segment(s); the file's own scaling is applied.",),
    )


def _start(index: Index, name: str) -> dict[str, float | str]:
    """LabVIEW counts seconds from 1904, and writes 0 where it has no time."""
    seconds = index.start_times.get(name, (0, 0))[1]
    if not _YEAR_S < seconds < 1e10:
        return {}
    return {START_TIME: str(np.datetime64("1904-01-01") + np.timedelta64(int(seconds), "s"))}


def _starts_s(index: Index, items: list[ObjectPath], clocks: dict[str, Named]) -> list[Any]:
    """By each channel's start time and offset, or else by its group's channel of times."""
    names = list(map(str, items))
    _, seconds, fractions = np.transpose([index.start_times.get(n, (0, 0, 0))[:3] for n in names])
    offsets_s = [index.start_offsets.get(name, 0) for name in names]
    if not (seconds.any() or any(offsets_s)) and all(item.group in clocks for item in items):
        firsts = {g: c.start_s or float(c.data.read(0, 1)[0]) for g, c in clocks.items()}
        units = [parse_unit(clocks[item.group].unit or "s") for item in items]
        return [u and firsts[item.group] * u.factor for item, u in zip(items, units, strict=True)]
    # A relative time, or none, cannot be compared with the dates of other channels.
    unknown = (seconds < _YEAR_S) & (seconds.max() > _YEAR_S)
    starts_s = seconds - seconds.max() + fractions + offsets_s
    return [None if skip else float(s) for skip, s in zip(unknown, starts_s, strict=True)]


def _names(paths: list[ObjectPath]) -> list[str]:
    """With the group in front, where names alone would not tell channels apart."""
    unique = len({path.channel for path in paths}) == len(paths)
    return [path.channel if unique else f"{path.group}/{path.channel}" for path in paths]


def _plain(properties: dict[str, Any]) -> dict[str, float | str]:
    return {k: v for k, v in properties.items() if isinstance(v, str | int | float)}


def _clock(store: FileStreams, item: ObjectPath, settings: Metadata) -> Named | None:
    stream = store.streams[str(item)].get(None)
    if stream is None or not (stream.dtype.names or is_time_name(item.channel)):
        return None
    if not stream.dtype.names:
        return Named(item.channel, stream.samples, stream.dtype, settings)
    seconds, fraction = (stream.cut(slice(0, 1))[part][0] for part in ("seconds", "fraction"))

    def elapsed_s(part: slice) -> Any:
        stamps = stream.cut(part)
        return stamps["seconds"] - seconds + (stamps["fraction"] / 2.0**64 - fraction / 2.0**64)

    own: Metadata = {"unit": "s", "t0": float(seconds + fraction / 2.0**64)}
    return Named(item.channel, Lazy(elapsed_s, len(stream), store.place), np.dtype(float), own)


def _rate_hz(own: Metadata, inherited_hz: float | None) -> float | None:
    axis = str(own.get("wf_xunit_string", "")).strip()
    if "wf_increment" in own and axis:
        return stated_rate_hz({f"wf_increment ({axis})": own["wf_increment"]})
    rate_hz = stated_rate_hz(own)
    # LabVIEW writes an increment of 1 for data that it was given no timing for.
    return inherited_hz if rate_hz in (None, 1) else rate_hz


def _grid(channels: list[Channel], raw: Lazy | None, root: Metadata) -> Grid | None:
    """`raw` are the same values by rows, which is quicker to read."""
    if (grid := grid_of(channels)) is None:
        return None
    grid = replace(grid, rows=raw or grid.rows)
    if "SpatialResolution[m]" not in root:
        return grid
    spacing_m = float(root["SpatialResolution[m]"]) * float(root.get("Fibre Length Multiplier", 1))
    first_m = float(root.get("Start Distance (m)", 0))
    return replace(grid, spacing_m=spacing_m, first_position_m=first_m)


def _with_gaps(timing: Timing, index: Index, store: FileStreams, name: str) -> Timing:
    """Blocks that each state their start show whether the recorder paused between them."""
    if timing.rate_hz is None or name not in index.start_times:
        return timing
    positions, seconds, fractions = np.reshape(index.start_times[name], (-1, 3)).T
    starts = next(iter(store.streams[name].values())).samples_before(positions)
    lost_s = np.diff(seconds) + np.diff(fractions) - np.diff(starts) / timing.rate_hz
    gaps = (lost_s > max(_LEAST_GAP_S, 1.5 / timing.rate_hz)) & (np.diff(starts) > 0)
    return timing.with_gaps(starts[1:][gaps], lost_s[gaps])
