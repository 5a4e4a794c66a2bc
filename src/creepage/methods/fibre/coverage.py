"""The limits of a record: its band, its duration, its noise and the stretches without signal."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from creepage.core.flags import Flag, Forbids
from creepage.core.samples import Floats
from creepage.core.units import format_quantity
from creepage.dsp.streams import runs
from creepage.methods.fibre.optics import (
    DISCHARGE_BAND_HZ,
    LEAST_PULSE_RATE_HZ,
    length_limit_text,
    longest_fibre_m,
)
from creepage.methods.fibre.record import DemodulatedFibre, Fibre
from creepage.methods.fibre.scan import LOWEST_BIN, Mask, Scan

CHECK_FIBRE = "Check the connectors, the fibre and the interrogator's settings, and record again."
_SHORTEST_NORMAL_S = 0.199  # Ours: grade A needs ten mains cycles, less a margin for rounding.
_NOISIEST_NORMAL_RAD = 0.25  # Ours: the median RMS noise above which there is no A.
_LEAST_OUTLIER = 4.0  # Ours: of the usual noise. Sensors and stretches differ by less.
_FEWEST_FOR_FADES = 16  # Columns. Fewer cannot show how the fibre fades.
_FALSE_OUTLIERS = 0.05  # Ours: the share of sound, fading fibres in which a fade passes for more.


@dataclass(frozen=True)
class Coverage:
    text: str
    flags: tuple[Flag, ...]
    """Those that forbid A are reasons why silence does not show sound insulation."""


def coverage(fibre: Fibre, scan: Scan, group_index: float) -> Coverage:
    flags: list[Flag] = []

    def note(name: str, text: str, remedy: str | None = None) -> None:
        flags.append(Flag(name, text, Forbids.GRADE_A, remedy) if remedy else Flag(name, text))

    first, last = np.flatnonzero(scan.live)[[0, -1]]
    rate, top = (format_quantity(fibre.rate_hz / half, "Hz") for half in (1, 2))
    length_m = fibre.position_m(last) if last < fibre.columns - 1 else fibre.length_m
    limit = length_limit_text(length_m, group_index) if length_m and length_m > 0 else ""
    needed_hz = 2 * DISCHARGE_BAND_HZ[1]
    if limit and length_m and length_m > longest_fibre_m(fibre.rate_hz, group_index):
        text = f"{limit} At {rate}, pulses overlap and positions may be confused."
        note("fibre_too_long", text, "Check the rates given, or probe more slowly.")
    if fibre.rate_hz < needed_hz:
        text = f"At {rate} the band ends at {top}; discharge is heard from 15 to 30 kHz."
        remedy = f"Probe at {format_quantity(needed_hz, 'Hz')} or more."
        if length_m and length_m > (longest_m := longest_fibre_m(needed_hz, group_index)):
            text += f" {limit}"
            remedy += f" That needs a fibre under {format_quantity(longest_m, 'm', 3)}."
        note("band_limited", text, remedy if fibre.rate_hz < LEAST_PULSE_RATE_HZ else None)
    if (duration_s := fibre.times / fibre.rate_hz) < _SHORTEST_NORMAL_S:
        text = f"{format_quantity(duration_s, 's', 3)} is too short to rule out discharge."
        note("short_record", text, "Record for 0.2 s or longer; a pattern needs about 1 s.")

    deaf = runs(~scan.live) if fibre.names else runs(~scan.live[first : last + 1]) + first
    deaf = deaf[deaf[:, 1] - deaf[:, 0] >= (1 if fibre.names else fibre.gauge_columns or 3)]
    if len(deaf):
        stretches = ", ".join(_span(fibre, start, stop - 1) for start, stop in deaf[:5])
        text = f"Nothing can be heard at {stretches}: no light, or a sound too loud to follow."
        note("deaf_stretch", text, CHECK_FIBRE)
    elif not fibre.raw and len(loud := runs(_above_fading(fibre, scan, first, last))):
        places = ", ".join(_span(fibre, start, stop - 1) for start, stop in loud[:5])
        note(
            "noisy_place",
            f"Steady noise at {places} is far above the rest. It may be sound, or a fade that "
            "would hide discharge.",
            "Record again, since a fade moves and a source stays; or diagnose the raw traces.",
        )
    if not fibre.names and fibre.columns - 1 - last >= 2 * (fibre.gauge_columns or 3):
        note(
            "dark_end", f"Nothing returns beyond {fibre.place(last)}: the fibre's end, or a break."
        )
    if fibre.is_phase and (noise := float(np.median(scan.noise[scan.live]))) > _NOISIEST_NORMAL_RAD:
        note("noisy", f"Noise of {noise:.2g} rad would hide discharge.", CHECK_FIBRE)
    if isinstance(fibre, DemodulatedFibre) and fibre.missing:
        text = f"{fibre.missing:,} values are missing or not numbers."
        many = fibre.missing > 0.05 * fibre.times * fibre.columns
        note("missing_samples", text, "Record again without losing samples." if many else None)
    if scan.common_hz:
        note(
            "common_tone",
            f"A tone near {format_quantity(scan.common_hz, 'Hz', 3)} is on the whole fibre, so it "
            "has no position; it may come from the interrogator.",
        )
    low = format_quantity(LOWEST_BIN * fibre.rate_hz / scan.frame, "Hz", 2)
    return Coverage(f"{_span(fibre, first, last)}, from {low} to {top}", tuple(flags))


def _above_fading(fibre: Fibre, scan: Scan, first: int, last: int) -> Mask:
    """The places whose white noise the rest of the fibre does not explain, over a whole gauge.

    An unknown gauge may be one column, or several. Sources and dark ends are reported elsewhere.
    """
    noise = np.where(scan.live & (scan.peaked | scan.sustained), np.nan, scan.noise)
    gauge = 1 if fibre.names else max(1, int(fibre.gauge_columns or 0))
    widths = (gauge,) if fibre.names or fibre.gauge_columns else (1, 3)
    for end in (noise[:first], noise[last + 1 :]):
        if len(end) >= widths[-1]:
            end[:] = np.nan
    above = np.zeros(fibre.columns, bool)
    for width in (each for each in widths if each < fibre.columns):
        least = sliding_window_view(noise, width).min(axis=1)
        if len(known := least[least > 0]):
            # A whole stretch fades less readily than one column does.
            limit = min(_fading_limit(known), _fading_limit(noise[noise > 0]))
            above |= np.convolve(least > limit, np.ones(width)) > 0
    return above


def _fading_limit(noise: Floats) -> float:
    """The noise that none of these places would reach by fading as the others do.

    Under Rayleigh fading, the share of places above a noise falls as a power of it. That power is
    taken from the places themselves, since many interrogators suppress their fades.
    """
    usual, high = np.quantile(noise, (0.5, 0.8), method="lower")
    reach = np.log(np.log(2) * len(noise) / _FALSE_OUTLIERS) / np.log(np.log(0.5) / np.log(0.8))
    faded = (high / usual) ** reach if len(noise) > _FEWEST_FOR_FADES else 0
    return float(usual * max(_LEAST_OUTLIER, faded))


def _span(fibre: Fibre, first: int, last: int) -> str:
    return " to ".join(dict.fromkeys((fibre.place(first), fibre.place(last))))
