"""Leakage current of a metal-oxide surge arrester."""

from creepage.methods.arrester.indicators import INDICATORS
from creepage.methods.arrester.measure import measure
from creepage.methods.arrester.settings import Settings

__all__ = ["INDICATORS", "Settings", "measure"]
