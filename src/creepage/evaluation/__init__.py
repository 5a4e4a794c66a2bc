"""Splits and metrics, for anything that is learned."""
