"""Compiles quantized models to exact, fast CPU and CUDA code.

function = qops.compile("model.onnx")  # or MLIR
y = function(x)
"""

from typing import TYPE_CHECKING

from qops._calibration import Calibration, calibrate
from qops._compile import compile, load
from qops._module import Module
from qops._native import DeviceArray, Error, Function, Prepared, __version__
from qops._outputs import Outputs
from qops._quantize import LayerError, layer_errors, quantize

__all__ = [
    "Calibration",
    "DeviceArray",
    "Error",
    "Function",
    "LayerError",
    "Module",
    "Outputs",
    "Prepared",
    "__version__",
    "calibrate",
    "compile",
    "import_onnx",
    "layer_errors",
    "load",
    "quantize",
]

if TYPE_CHECKING:
    from qops.onnx import import_onnx
else:

    def __getattr__(name: str) -> object:
        # The `onnx` package takes longer to load than everything else together.
        if name == "import_onnx":
            from qops.onnx import import_onnx

            return import_onnx
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
