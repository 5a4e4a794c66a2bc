"""The mean cycle of an arrester's current as harmonics, and its resistive part.

The method letters (A2, B1, B2, B3, C) are those in common use for arrester diagnostics;
docs/arrester.md defines each. Currents are peak values.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from creepage.core.samples import Floats
from creepage.dsp.harmonics import aligned_to, fit_harmonics, spike_share
from creepage.dsp.mains import Mains
from creepage.dsp.quality import CheckedSignal

Phasors = NDArray[np.complex128]
"""Peak phasors of a cosine, by order. Order 0 is zero: a direct part is the sensor's offset."""

DEGREES = np.arange(0, 360.25, 0.5)
"""The phases at which a cycle is drawn and its peak is sought."""
# Subtracting C du/dt multiplies the voltage's noise by the order.
_HIGHEST_RESISTIVE_ORDER = 13
# Coupling between phases and sensors move the angle by a few degrees; another phase by 120.
_PLAUSIBLE_LEAD_DEG = (-5.0, 100.0)
LEAST_USUAL_LEAD_DEG = 65.0
"""Ours: a smaller lead is as likely from a wrong reference as from the blocks."""


@dataclass(frozen=True, eq=False)
class MeanCycle:
    """The mean phasors of the current [A] and of the voltage or the probe `beside` it."""

    current: Phasors
    beside: Phasors | None
    noise_a: float
    """The standard error of each of the current's phasors, from broadband noise."""
    variation: float
    """The range of the current's fundamental between frames, less the noise, over its mean."""
    beside_variation: float
    """The range of the other channel's fundamental between frames, over its mean."""
    spike_share: float

    def delayed(self, degrees: float) -> MeanCycle:
        """With the current moved later in time, by so many degrees of the fundamental."""
        turns = np.exp(-1j * np.radians(degrees) * np.arange(len(self.current)))
        return replace(self, current=self.current * turns)


def mean_cycle(
    current: CheckedSignal, beside: CheckedSignal | None, mains: Mains
) -> MeanCycle | None:
    """The mean over ten-cycle frames, aligned on the fundamental of `beside` or of the current.

    None where no frame is free of gaps.
    """
    sums, amplitudes, noise, spikes = [], [], 0.0, list[int]()
    for frames in fit_harmonics([current, beside] if beside else [current], mains):
        sums.append(aligned_to(frames.phasors, frames.phasors[-1, :, 1]).sum(axis=1))
        amplitudes.append(np.abs(frames.phasors[[0, -1], :, 1]))
        noise += float(frames.noise_power[0].sum())
        spikes += frames.spikes.tolist()
    if not sums:
        return None
    fundamentals, references = np.concatenate(amplitudes, axis=1)
    count = len(fundamentals)
    phasors = np.sum(sums, axis=0) / count
    phasors[:, 0] = 0
    spread = max(np.ptp(fundamentals) - 6 * (noise / count) ** 0.5, 0)
    return MeanCycle(
        current=phasors[0],
        beside=phasors[1] if beside else None,
        noise_a=noise**0.5 / count,
        variation=float(spread / (fundamentals.mean() or np.inf)),
        beside_variation=float(np.ptp(references) / (references.mean() or np.inf)),
        spike_share=spike_share(spikes, count),
    )


def peaks(phasors: Phasors) -> Floats:
    """The largest magnitude in the cycle of each row."""
    highest: Floats = np.abs(waveform(phasors.T)).max(axis=0)
    return highest


def waveform(phasors: Phasors) -> Floats:
    """The cycle at `DEGREES`, counted from the rising zero crossing of a cosine of phase zero."""
    turns = np.exp(1j * np.radians(DEGREES - 90)[:, None] * np.arange(len(phasors)))
    return (turns @ phasors).real


def peak(phasors: Phasors) -> float:
    return float(peaks(phasors))


@dataclass(frozen=True, eq=False)
class Components:
    """What one method can tell of the current's resistive part."""

    third_a: float | None
    """The resistive third harmonic, peak; None where the wiring or clipping rules it out."""
    third_method: str
    compensated: bool
    angle_deg: float | None = None
    voltage: Phasors | None = None
    resistive: Phasors | None = None
    """Referred to a voltage of phase zero; None without a voltage at a plausible angle. [A]"""
    loss_angle_deg: float | None = None
    """By how much the current lags a field probe's, which is purely capacitive."""

    def without(self, coupled_a: float) -> Components:
        """With the coupled current taken out of the resistive fundamental."""
        assert self.resistive is not None
        resistive = self.resistive.copy()
        resistive[1] -= coupled_a
        return replace(self, resistive=resistive)


def is_plausible(angle_deg: float) -> bool:
    """Whether an arrester's current can lead its own voltage by this angle."""
    return _PLAUSIBLE_LEAD_DEG[0] <= angle_deg <= _PLAUSIBLE_LEAD_DEG[1]


def less_capacitive(current: Phasors, voltage: Phasors) -> Phasors:
    """Method A2: the current less C du/dt at every order, with C from the fundamental. [A]

    Orders run along the last axis.
    """
    susceptance = (current[..., 1:2] / voltage[..., 1:2]).imag
    rest: Phasors = current - 1j * np.arange(current.shape[-1]) * susceptance * voltage
    return rest


def by_voltage(current: Phasors, voltage: Phasors) -> Components:
    """Methods A2 and B3. At a resistive share of 10%, a phase error of 0.1° is 1.7% of it."""
    angle_deg = float(np.angle(current[1], deg=True))
    method = "the supply's harmonics compensated from the voltage"
    if not is_plausible(angle_deg):
        return Components(None, method, True, angle_deg, voltage)
    resistive = less_capacitive(current, voltage)
    resistive[_HIGHEST_RESISTIVE_ORDER + 1 :] = 0
    return Components(abs(resistive[3]), method, True, angle_deg, voltage, resistive)


def by_probe(current: Phasors, probe: Phasors, factor: float) -> Components:
    """Method B2: I3 - factor (|I1| / |P1|) P3, for the current I and the field probe P.

    The probe also sees the neighbours, which turn its phase by up to about 12°. So it gives no
    resistive fundamental, and its loss angle shows only a large linear loss.
    """
    ratio = current[1] / probe[1]
    capacitive_third = factor * np.copysign(abs(ratio), ratio.real) * probe[3]
    method = "method B2, compensated by the field probe"
    # The probe may be connected either way round.
    loss_angle_deg = float(90 - (np.angle(ratio, deg=True) + 90) % 180)
    third_a = abs(current[3] - capacitive_third)
    return Components(third_a, method, True, loss_angle_deg=loss_angle_deg)


def by_current_alone(current: Phasors) -> Components:
    """Method B1. Each 1% of third harmonic in the supply adds 3% of the total current to it."""
    return Components(abs(current[3]), "method B1, the supply's third harmonic included", False)
