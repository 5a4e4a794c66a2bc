"""A long text is read in pieces, which must give what one piece gives."""

import numpy as np
import pytest

import creepage
from creepage.io import table

VALUES = np.random.default_rng(0).normal(size=3000).round(5)
ROWS = [f"{n / 1000:.3f},{value}" for n, value in enumerate(VALUES)]


def text(rows=ROWS, head="time (s),current (µA)\n", end="\n"):
    return head + "\n".join(rows) + end


def with_row(row):
    return text([*ROWS[:2500], row, *ROWS[2501:]])


PLAIN = {
    "plain": text().encode(),
    "no names": text(head="").encode(),
    "windows": text(head="Probe: X1\n\ntime (s),current (µA)\n", end="\n")
    .replace("\n", "\r\n")
    .encode("cp1252"),
    "decimal comma": text().replace(",", ";").replace(".", ",").encode("utf-8-sig"),
    "tabs": text().replace(",", "\t").encode(),
    "spaces": text().replace(",", ", ").encode(),
    "double spaced": text().replace("\n", "\n\n").encode(),
    "one column": text(map(str, VALUES), head="current (µA)\n").encode(),
    "nan": with_row("2.500,NaN").encode(),
}
OTHER = {
    "utf-16": text().encode("utf-16"),
    "empty cell": with_row("2.500,").encode(),
    "empty line": with_row("").encode(),
    "comment": with_row("# paused").encode(),
    "word": with_row("2.500,oops").encode(),
    "third cell": with_row("2.500,1,5").encode(),
    "header again": with_row("time (s),current (µA)").encode("cp1252"),
    "nul": with_row("2.500,1\0\0.5").encode(),
    "open quote": with_row('2.500,"1.5').encode(),
    "wrapped remarks": text([f'{row},"a\nb"' for row in ROWS], head="t (s),x,note\n").encode(),
    "old mac": text().replace("\n", "\r").encode(),
    "aligned": text(head="t x\n").replace(",", "   ").replace("\n", " \r\n").encode(),
    "footer": text(end="\nEnd of data\n").encode(),
    "cut": text(end="")[:-3].encode(),
    "epoch": text([f"{1_700_000_000 * 10**9 + n * 1001},{n % 7}" for n in range(3000)]).encode(),
    "whole or decimal": text([f"0,{n % 1000:03}" for n in range(3000)], head="").encode(),
}


def reading(path):
    try:
        read = creepage.read(path)
    except creepage.CreepageError as error:
        return str(error)
    channels = [(channel.name, channel.unit, channel.values) for channel in read.channels]
    return [channels, read.rate_hz, read.times_s, read.notes, dict(read.flags), read.attributes]


@pytest.mark.parametrize("name", [*PLAIN, *OTHER])
def test_both_ways_agree(name, tmp_path, monkeypatch):
    (path := tmp_path / "long.csv").write_bytes((PLAIN | OTHER)[name])
    usual = reading(path)
    monkeypatch.setattr(table.text, "_PIECE_BYTES", 2000)
    monkeypatch.setattr(table.text, "_TIDIED_BYTES", 500)
    np.testing.assert_equal(reading(path), usual)
    if name in PLAIN:
        cells = table.read_table(path, recorded=True).columns[-1].cells
        assert cells[:2500].to_pylist() == VALUES[:2500].tolist()


def test_a_long_history_keeps_names_that_look_like_numbers(tmp_path, monkeypatch):
    rows = [f"00{n % 3},2024-01-15,1.10,{value}" for n, value in enumerate(VALUES)]
    (path := tmp_path / "long.csv").write_text(text(rows, head="asset,time,bay,Ir (uA)\n"))
    monkeypatch.setattr(table.text, "_PIECE_BYTES", 2000)
    read = table.read_table(path)
    assert (set(read.text("asset")), set(read.text("bay"))) == ({"000", "001", "002"}, {"1.10"})
    np.testing.assert_array_equal(read.numbers("ir"), VALUES)
