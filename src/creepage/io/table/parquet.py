"""Parquet, whose columns come named and typed."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from creepage.core.options import TableOptions
from creepage.io.limits import require_loadable
from creepage.io.metadata import simulated_flag, stated_signal_unit
from creepage.io.table.cells import stated_decimal
from creepage.io.table.model import Column, Table

_PANDAS_INDEX = "__index_level_0__"


def read_parquet(path: Path, options: TableOptions) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        meta = file.metadata
        expanded = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
        require_loadable(max(expanded, 4 * meta.num_rows * meta.num_columns), path)
        stored = file.read()
    fields = sorted(enumerate(stored.schema), key=lambda item: item[1].name != _PANDAS_INDEX)
    settings = _texts(stored.schema.metadata)
    columns = (_column(i + 1, f, stored[i]) for i, f in fields if not pa.types.is_nested(f.type))
    return Table(
        *(str(path), "Parquet", options, stated_decimal(options)),
        columns=tuple(columns),
        lines=np.arange(1, len(stored) + 1, dtype=np.uint32),
        settings=settings,
        flags=simulated_flag(settings.values()),
    )


def _column(position: int, field: pa.Field, cells: pa.ChunkedArray) -> Column:
    name, unit = field.name, stated_signal_unit(_texts(field.metadata))
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_duration(cells.type):
        cells, unit = cells.cast(pa.int64()), cells.type.unit
    if not (pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type)):
        cells = cells.cast(pa.string())
    if name == _PANDAS_INDEX:
        name = "index" if pa.types.is_integer(field.type) else "time"
    return Column(position, cells, unit=unit).named(name)


def _texts(metadata: dict[bytes, bytes] | None) -> dict[str, str]:
    pairs = (metadata or {}).items()
    return {key.decode(errors="replace"): value.decode(errors="replace") for key, value in pairs}
