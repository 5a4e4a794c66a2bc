"""Partial discharge, from a waveform or a pulse list.

Other sensors share the analysis: `analyse_pulses(find_pulses(samples, rate_hz), rate_hz, unit)`.
"""

from creepage.methods.discharge.analysis import analyse, analyse_pulses

__all__ = ["analyse", "analyse_pulses"]
