"""A table as a recording."""

from creepage.core.recording import Channel, Recording
from creepage.core.samples import ArraySamples
from creepage.core.units import parse_unit
from creepage.io.names import TIME_KEYS
from creepage.io.table import read_table
from creepage.io.timebase import Timing, looks_like_seconds, timing_of


def read_table_recording(path, options):
    table = read_table(path, options)
    columns, timing = list(table.columns), Timing()
    if columns[0].key in TIME_KEYS or looks_like_seconds(table.numbers(columns[0])):
        unit = parse_unit(columns[0].unit or "s")
        timing = timing_of(table.numbers(columns.pop(0)) * unit.factor)
    channels = tuple(Channel(c.name, c.unit, ArraySamples(table.numbers(c))) for c in columns)
    return timing.applied_to(Recording(channels=channels, rate_hz=None, flags=table.flags))
