"""Partial discharge, from a waveform or a pulse list.

Other sensors share the analysis: `analyse_pulses(find_pulses(samples, rate_hz), rate_hz, unit)`.
"""

from creepage.methods.discharge.analysis import analyse, analyse_pulses
from creepage.methods.discharge.measure import measure
from creepage.methods.discharge.quantities import INDICATORS
from creepage.methods.discharge.settings import Settings

__all__ = ["INDICATORS", "Settings", "analyse", "analyse_pulses", "measure"]
