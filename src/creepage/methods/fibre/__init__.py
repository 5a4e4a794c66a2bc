"""Discharge heard by an optical fibre: demodulation, source location and sensor design."""

from creepage.methods.fibre.demodulation import demodulate
from creepage.methods.fibre.design import Design, search_designs
from creepage.methods.fibre.mandrel import MATERIALS, Mandrel, Material

__all__ = ["MATERIALS", "Design", "Mandrel", "Material", "demodulate", "search_designs"]
