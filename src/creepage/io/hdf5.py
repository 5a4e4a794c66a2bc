"""HDF5 files of plain arrays."""

from pathlib import Path
from typing import Any

import h5py

from creepage.core.options import ReadOptions
from creepage.core.recording import Recording
from creepage.io.arrays import Named, named_arrays, recording_of, scalar_of
from creepage.io.limits import require_backed


def read_hdf5(path: Path, options: ReadOptions) -> Recording:
    # h5py closes the file once the last of its datasets is collected.
    file = h5py.File(path, "r", locking=False)
    arrays: list[Named] = []
    settings = attributes_of(file)

    def visit(name: str, node: Any) -> None:
        if not isinstance(node, h5py.Dataset):
            for key, value in attributes_of(node).items():
                settings.setdefault(key, value)
        elif node.size == 1:
            if (scalar := scalar_of(node[()])) is not None:
                settings.setdefault(name.rsplit("/", 1)[-1], scalar)
        elif node.size:
            require_backed(node.nbytes, node.id.get_storage_size(), f'{path}, dataset "{name}"')
            arrays.extend(named_arrays(name, node, str(path), attributes_of(node)))

    file.visititems(visit)
    return recording_of(arrays, settings, str(path), "HDF5")


def attributes_of(node: Any) -> dict[str, float | str]:
    scalars = ((name, scalar_of(node.attrs[name])) for name in node.attrs)
    return {name: value for name, value in scalars if value is not None}
