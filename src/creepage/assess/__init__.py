"""Indicators and histories to grades."""
