"""Quantizes pretrained models with qops and with ONNX Runtime, and prints a table of their errors.

qops runs with its defaults, and ONNX Runtime with the best of a few settings. docs/quantizing.md
has the table and the method. It needs requirements-accuracy.txt, and the program espeak-ng.

`quantize_dynamic` runs with and without `per_channel`. `quantize_static` runs with its defaults;
with u8 activations, per-channel weights and float logits; and like that but rounding only the
inputs of convs and matmuls.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from errors import plain_errors
from numpy.typing import NDArray
from onnx import version_converter
from onnxruntime import quantization
from pretrained import MODELS, Feed, Pretrained
from tables import header, row

import qops

Outputs = NDArray[np.float64]

#: The first whose DequantizeLinear has an axis.
_PER_CHANNEL_OPSET = 13

_DYNAMIC_SETTINGS: list[dict[str, Any]] = [{}, {"per_channel": True}]
_PER_CHANNEL = {"per_channel": True, "activation_type": quantization.QuantType.QUInt8}
_PRODUCTS = ["Conv", "Gemm", "MatMul"]
_STATIC_SETTINGS: list[dict[str, Any]] = [
    {},
    _PER_CHANNEL | {"extra_options": {"OpTypesToExcludeOutputQuantization": ["Gemm"]}},
    _PER_CHANNEL
    | {
        "op_types_to_quantize": _PRODUCTS,
        "extra_options": {"OpTypesToExcludeOutputQuantization": _PRODUCTS},
    },
]


class _Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: list[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def _run(model: Pretrained, function: Callable[[Feed], Any]) -> Outputs:
    def run_one(feed: Feed) -> Outputs:
        outputs = function(feed)
        output = np.asarray(
            outputs[0] if isinstance(outputs, tuple | list) else outputs, np.float64
        )
        mask = feed.get("attention_mask")
        # Nobody reads the states of padding tokens.
        return output.ravel() if mask is None or output.ndim < 3 else output[mask != 0].ravel()

    return np.concatenate([run_one(feed) for feed in model.tests])


def _run_onnx_runtime(model: Pretrained, path: Path) -> Outputs:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Without VNNI, its default u8 x s8 kernels saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return _run(model, lambda feed: session.run(None, feed))


def _quantize_with_qops(model: Pretrained, *, calibrates: bool) -> Outputs:
    batches = [tuple(feed.values()) for feed in model.calibration] if calibrates else None
    function = qops.compile(qops.quantize(qops.import_onnx(model.path, remarks=False), batches))
    return _run(model, lambda feed: function(*feed.values()))


def _quantize_with_onnx_runtime(model: Pretrained, *, calibrates: bool) -> Iterator[Outputs]:
    """The outputs for each of the settings."""
    with tempfile.TemporaryDirectory() as folder:
        source, path = Path(folder) / "float.onnx", Path(folder) / "quantized.onnx"
        proto = onnx.load(model.path)
        if max(opset.version for opset in proto.opset_import) < _PER_CHANNEL_OPSET:
            proto = version_converter.convert_version(proto, _PER_CHANNEL_OPSET)
        onnx.save(proto, source)
        for settings in _STATIC_SETTINGS if calibrates else _DYNAMIC_SETTINGS:
            if calibrates:
                reader = _Reader(model.calibration)
                quantization.quantize_static(source, path, reader, **settings)
            else:
                quantization.quantize_dynamic(source, path, **settings)
            yield _run_onnx_runtime(model, path)


def measure(model: Pretrained) -> Iterator[tuple[float, float]]:
    """Our error and ONNX Runtime's least, without calibration and then with it."""
    wanted = _run_onnx_runtime(model, model.path)

    def error(outputs: Outputs) -> float:
        return float(np.linalg.norm(outputs - wanted) / np.linalg.norm(wanted))

    for calibrates in False, True:
        yield (
            error(_quantize_with_qops(model, calibrates=calibrates)),
            min(map(error, _quantize_with_onnx_runtime(model, calibrates=calibrates))),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=MODELS, help="(default: all)")
    names = parser.parse_args().model or MODELS
    # ONNX Runtime's quantizer warns of every tensor that it leaves alone.
    logging.disable(logging.WARNING)

    print(header("model", "qops", "`quantize_dynamic`", "qops, calibrated", "`quantize_static`"))
    for name in names:
        pairs = measure(MODELS[name]())
        print(row(name, *(f"{error:.1%}" for pair in pairs for error in pair)), flush=True)


if __name__ == "__main__":
    with plain_errors():
        main()
