"""Leakage current of an insulator."""

from creepage.methods.leakage.indicators import INDICATORS
from creepage.methods.leakage.measure import Settings, measure

__all__ = ["INDICATORS", "Settings", "measure"]
