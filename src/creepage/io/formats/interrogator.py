"""The HDF5 layouts of fibre interrogators, as a grid of times by positions."""

from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from creepage.core.errors import InputError
from creepage.core.recording import Grid, Recording
from creepage.core.samples import Scaled
from creepage.io.formats.arrays import Named, channels_of, scalar_of
from creepage.io.formats.hdf5_nodes import attributes_of, require_stored
from creepage.io.lazy import Matrix
from creepage.io.metadata import Metadata, fibre_facts, simulated_flag, stated_quantity
from creepage.io.names import stated_unit
from creepage.io.timing import Timing, timing_of


def read_interrogator(file: h5py.File) -> Recording | None:
    """None if the file has none of the known layouts."""
    for marker, (name, reader) in _LAYOUTS.items():
        if marker in file:
            return replace(reader(file), format=name)
    return None


def _prodml(file: h5py.File) -> Recording:
    raw = file["Acquisition/Raw[0]"]
    settings, data = attributes_of(file["Acquisition"]) | attributes_of(raw), raw["RawData"]
    rate_hz = stated_quantity(settings, "outputdatarate", "Hz")
    timing = _stamped(raw.get("RawDataTime"), 1e-6, rate_hz)
    spacing_m = fibre_facts(settings).get("spacing_m")
    places = spacing_m, (spacing_m or 0) * float(settings.get("StartLocusIndex", 0))
    return _fibre(data, settings, "RawDataUnit", timing, places, data.attrs.get("Dimensions"))


def _gdr(file: h5py.File) -> Recording:
    settings, raw = attributes_of(file["DasMetadata/Interrogator/Acquisition"]), file["DasRawData"]
    rate_hz = stated_quantity(settings, "acquisitionsamplerate", "Hz")
    timing = _stamped(raw["DasTimeArray"], 1e-9, rate_hz)
    axes = raw["RawData"].attrs.get("DasDimensions")
    return _fibre(raw["RawData"], settings, "UnitOfMeasure", timing, (None, 0), axes)


def _optodas(file: h5py.File) -> Recording:
    settings, axes = _scalars(file["header"]), file["header/dimensionNames"][()]
    first_m, next_m = (file["header/channels"][:2][[0, -1]] * float(settings["dx"])).tolist()
    timing, places = Timing(1 / float(settings["dt"])), (next_m - first_m or None, first_m)
    return _fibre(file["data"], settings, "unit", timing, places, axes)


def _terra15(file: h5py.File) -> Recording:
    settings, product = attributes_of(file), file["data_product"]
    timing = _stamped(product["gps_time" if "gps_time" in product else "posix_time"], 1.0, None)
    places = None, float(settings.get("sensing_range_start", 0))
    return _fibre(product["data"], settings, "data_product_units", timing, places)


def _ap_sensing(file: h5py.File) -> Recording:
    settings, data = _scalars(file["DAQ"]) | _scalars(file["ProcessingServer"]), file["DAS"]
    start_m, end_m = float(settings["PositionStart"]), float(settings["PositionEnd"])
    timing = Timing(stated_quantity(settings, "datarate", "Hz"))
    return _fibre(data, settings, "", timing, ((end_m - start_m) / data.shape[1], start_m))


def _fibre(
    data: h5py.Dataset,
    settings: Metadata,
    unit_key: str,
    timing: Timing,
    places_m: tuple[float | None, float],
    axes: Any = None,
) -> Recording:
    """`places_m` are the spacing, unless the settings state it plainly, and the first position."""
    require_stored(data, place := data.file.filename)
    if data.ndim != 2:
        raise InputError(f"{place}: its fibre data have {data.ndim} dimensions, not 2.")
    time_first = axes is None or "time" in str(np.ravel(axes)[0]).lower().split(",")[0]
    matrix = Matrix(data, place, transposed=not time_first)
    unit, factor = stated_unit(settings.get(unit_key)), float(settings.get("dataScale", 1))
    channels = channels_of(Named("", matrix, data.dtype), None, len(matrix))
    rows = matrix if factor == 1 else Scaled(matrix, factor)
    return timing.recording(
        channels=tuple(channel.scaled(factor, unit) for channel in channels),
        grid=Grid(rows, matrix.shape[1], unit, *places_m),
        attributes=settings,
        flags=simulated_flag(attributes_of(data.file).values()),
        notes=("Each channel is one position along the fibre.",),
    )


def _scalars(group: h5py.Group) -> dict[str, float | str]:
    single = ((name, node) for name, node in group.items() if getattr(node, "size", 0) == 1)
    return {name: value for name, node in single if (value := scalar_of(node[()])) is not None}


def _stamped(stamps: h5py.Dataset | None, tick_s: float, stated_hz: float | None) -> Timing:
    """Counted from the first stamp before conversion, which would lose the last digits."""
    if stamps is None:
        return Timing(stated_hz)
    require_stored(stamps, stamps.file.filename)
    span_s = float(stamps[-1] - stamps[0]) * tick_s
    if stated_hz and abs(span_s * stated_hz - (len(stamps) - 1)) < 0.5:
        return Timing(stated_hz)
    stored = stamps[()].astype(np.int64 if stamps.dtype.kind in "iu" else np.float64)
    return timing_of((stored - stored[0]) * tick_s, stated_hz)


_LAYOUTS = {
    "Acquisition/Raw[0]/RawData": ("PRODML", _prodml),
    "DasRawData/RawData": ("GDR", _gdr),
    "header/dimensionRanges": ("OptoDAS", _optodas),
    "data_product/data": ("Terra15", _terra15),
    "ProcessingServer/DataRate": ("AP Sensing", _ap_sensing),
}
