"""From PyTorch to ONNX, where the LSTMs can be put into 8-bit integers."""

import io
import logging
import tempfile
import warnings
from pathlib import Path

import torch

from creepage.learn.networks.runtime import INPUT, onnx_runtime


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


def with_integer_lstms(model: bytes) -> bytes:
    """They find their ranges as they run."""
    onnx_runtime()
    from onnxruntime.quantization import quantize_dynamic

    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "network.onnx")
            path.write_bytes(model)
            # Seven-bit weights cannot overflow on processors that lack VNNI.
            quantize_dynamic(
                path, path, op_types_to_quantize=["LSTM"], per_channel=True, reduce_range=True
            )
            return path.read_bytes()
    finally:
        logging.disable(disabled)
