"""Airborne ultrasound, raw or already heterodyned."""

from creepage.methods.ultrasound.measure import INDICATORS, Settings, measure

__all__ = ["INDICATORS", "Settings", "measure"]
