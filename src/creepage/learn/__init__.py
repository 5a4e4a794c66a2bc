"""Labelled recordings to a model, with a figure measured on recordings that it never saw."""
