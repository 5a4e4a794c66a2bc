"""Delimited text."""

import numpy as np
import pyarrow as pa
import pyarrow.csv

from creepage.io.names import key_of, split_unit
from creepage.io.table.cells import is_number
from creepage.io.table.model import Column, Table


def read_delimited(path, options):
    lines = path.read_text(options.encoding or "utf-8-sig").splitlines()
    skip = next(i for i, line in enumerate(lines) if line and not line.startswith("#"))
    first = lines[skip].split(",")
    named = not all(map(is_number, first))
    ids = [str(i) for i in range(len(first))]
    body = pyarrow.csv.read_csv(
        pa.BufferReader("\n".join([*lines[skip + named :], ""]).encode()),
        pyarrow.csv.ReadOptions(column_names=ids),
        convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(ids, pa.string())),
    )
    columns = []
    for i, name in enumerate(first):
        label, unit = split_unit(name) if named else ("", None)
        columns.append(Column(i + 1, name if named else None, key_of(label), label, unit, body[i]))
    return Table(
        source=str(path),
        format="text",
        columns=tuple(columns),
        lines=np.arange(len(body)) + skip + named + 1,
        preamble=tuple(lines[:skip]),
        options=options,
    )
