"""OpenVINO, on whole ONNX models."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

# The converter reports each import over the network, and the runtime does without it.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino  # noqa: E402

title = f"OpenVINO {openvino.__version__.partition('-')[0]}"


def runners(path: Path, threads: int) -> Iterator[Callable[..., object]]:
    """With what is not quantized in f32, and in bf16 if the CPU has that."""
    core = openvino.Core()
    has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    for precision in ("f32", "bf16") if has_bf16 else ("f32",):
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": threads,
            "INFERENCE_PRECISION_HINT": precision,
            # Pinning would outlast its turn, and hold the other contestants to one core.
            "ENABLE_CPU_PINNING": False,
        }
        request = core.compile_model(path, "CPU", settings).create_infer_request()
        yield lambda *inputs, run=request.infer: run(inputs, share_inputs=True, share_outputs=True)
