"""The converters, one file for each family of ops. Importing a file registers its ops."""

from qops.onnx.ops import elementwise, pool, quantize, shape, weighted

__all__ = ["elementwise", "pool", "quantize", "shape", "weighted"]
