"""Writing simulated signals, with the mark that readers recognise."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from creepage.core.recording import SIMULATED_MARK
from creepage.io.output import replacing
from creepage.simulate.supply import Supply


def write_columns(stem: Path, columns: Mapping[str, NDArray]) -> Path:
    """A CSV file of numbers; each title holds its unit, as in `current (mA)`."""
    path = stem.with_name(f"{stem.name}.csv")
    header = f"# {SIMULATED_MARK}\n{','.join(columns)}"
    with replacing(path) as scratch:
        table = np.column_stack(list(columns.values()))
        np.savetxt(scratch, table, fmt="%.9g", delimiter=",", header=header, comments="")
    return path


def write_current(stem: Path, mains: Supply, peak_voltage_kv: float, current_a: NDArray) -> Path:
    columns = {"time (s)": mains.times_s, "voltage (kV)": peak_voltage_kv * mains.voltage}
    return write_columns(stem, columns | {"current (mA)": current_a * 1e3})


def write_wav(stem: Path, samples: NDArray, rate_hz: int) -> Path:
    """A 16-bit WAV file of fractions of full scale."""
    path = stem.with_name(f"{stem.name}.wav")
    with replacing(path) as scratch, soundfile.SoundFile(scratch, "w", rate_hz, 1) as sound:
        sound.comment = SIMULATED_MARK
        sound.write(np.clip(samples, -1, 1))
    return path


def write_channels(stem: Path, channels: Mapping[str, tuple[NDArray, str]], rate_hz: float) -> Path:
    """An HDF5 file of named channels, each given with its unit."""
    import h5py

    path = stem.with_name(f"{stem.name}.h5")
    with replacing(path) as scratch, h5py.File(scratch, "w") as file:
        file.attrs.update(comment=SIMULATED_MARK, sample_rate=rate_hz)
        for name, (values, unit) in channels.items():
            file.create_dataset(name, data=values.astype(np.float32)).attrs["unit"] = unit
    return path
