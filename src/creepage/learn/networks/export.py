"""From PyTorch to ONNX, and from there to 8-bit integers."""

import io
import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch

from creepage.core.samples import Floats
from creepage.learn.networks.runtime import INPUT, onnx_runtime

_CALIBRATION_ROWS = 64


def to_onnx(network: torch.nn.Module, width: int) -> bytes:
    """For any number of rows of this width."""
    stream = io.BytesIO()
    # The tracing exporter takes under a second, which matters as every fold is exported. An
    # example of one row would silently fix the number of rows.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(2, width),),
            stream,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=17,
            input_names=[INPUT],
            dynamic_axes={INPUT: {0: "count"}},
        )
    return stream.getvalue()


class _Calibration:
    def __init__(self, rows: Floats) -> None:
        spread = rows[:: max(1, len(rows) // _CALIBRATION_ROWS)]
        self._rows = iter(np.ascontiguousarray(spread, np.float32))

    def get_next(self) -> dict[str, Floats] | None:
        row = next(self._rows, None)
        return None if row is None else {INPUT: row[None]}


def quantised(model: bytes, rows: Floats | None) -> bytes:
    """Convolutions with ranges fixed from these rows, if any; LSTMs find theirs as they run."""
    onnx_runtime()
    import onnx
    from onnxruntime import quantization

    nodes = onnx.load_from_string(model).graph.node
    kinds = [node.op_type for node in nodes]
    # The first stage over a waveform has one channel and many samples, and is faster in floats.
    in_floats = nodes[: kinds.index("Relu") + 1] if "MaxPool" in kinds else []
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "network.onnx")
            path.write_bytes(model)
            # Seven-bit weights cannot overflow on processors that lack VNNI.
            if "Conv" in kinds and rows is not None:
                quantization.quantize_static(
                    path,
                    path,
                    _Calibration(rows),
                    op_types_to_quantize=["Conv", "Relu", "MaxPool"],
                    nodes_to_exclude=[node.name for node in in_floats],
                    per_channel=True,
                    reduce_range=True,
                    activation_type=quantization.QuantType.QUInt8,
                )
            if "LSTM" in kinds:
                quantization.quantize_dynamic(
                    path, path, op_types_to_quantize=["LSTM"], per_channel=True, reduce_range=True
                )
            return path.read_bytes()
    finally:
        logging.disable(disabled)
