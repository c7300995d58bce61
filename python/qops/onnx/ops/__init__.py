"""The converters, one file for each family of ops. Importing a file registers its ops."""

from qops.onnx.ops import (  # noqa: F401
    activation,
    arithmetic,
    attention,
    control,
    fused,
    integer,
    pool,
    qlinear,
    quantize,
    recurrent,
    reduction,
    reshape,
    sequence,
    shape,
    slices,
    sources,
    weighted,
)
