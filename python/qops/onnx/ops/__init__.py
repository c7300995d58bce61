"""The converters, one file for each family of ops. Importing a file registers its ops."""

from qops.onnx.ops import (  # noqa: F401
    activation,
    arithmetic,
    integer,
    pool,
    qlinear,
    quantize,
    reduction,
    reshape,
    shape,
    slices,
    sources,
    weighted,
)
