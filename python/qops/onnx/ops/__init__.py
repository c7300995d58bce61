"""The converters, one file for each family of ops. Importing a file registers its ops.

## Where ONNX leaves a result open

- A Cast from float to an integer saturates, and maps NaN to 0.
- An integer division by zero is a run-time error.
- A bound that a Clip leaves out is the largest finite number.
- TopK takes the earlier of equal elements first, and ranks NaN above every number. ArgMax and
  ArgMin give the place of a NaN if there is one.
- A scatter applies its updates in order, so the last one of an index stays. With a `reduction` it
  is a scalar loop on a CPU.
"""

from qops.onnx.ops import (  # noqa: F401
    activation,
    arithmetic,
    attention,
    blocks,
    channels_last,
    control,
    defined,
    einsum,
    fused,
    group_query,
    indexing,
    integer,
    nbits,
    normalization,
    order,
    pad,
    patterns,
    pool,
    qlinear,
    quantize,
    recurrent,
    reduction,
    reshape,
    resize,
    rotary,
    selection,
    sequence,
    shape,
    slices,
    sources,
    standard_attention,
    transposed,
    weighted,
)
