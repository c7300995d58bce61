"""Compares what two functions make of the same inputs: arrays, or an error."""

import re

import numpy as np
from programs import as_list

import qops

CAUSES = re.compile("index|length|offset|scale|finite|dimension|channel|axis")


def call(function, inputs):
    """The results, or the error."""
    try:
        return as_list(function(*inputs))
    except qops.Error as error:
        return error


def causes(error):
    words = set(CAUSES.findall(str(error)))
    # Indices that no longer fit their weights do not fit their bags either. Both are true causes.
    if "embedding_bag" in str(error) and "weights" in str(error):
        words |= {"length", "offset"}
    # A shape that does not fit the input may not fit the next op, which `prepare` sees first.
    if "qops.reshape" in str(error) and "dimension" in words:
        words.add("channel")
    return words


def assert_same(actual, expected):
    if isinstance(actual, qops.Error) or isinstance(expected, qops.Error):
        got, wanted = (x if isinstance(x, qops.Error) else "arrays" for x in (actual, expected))
        assert causes(got) & causes(wanted), f"got {got}\nexpected {wanted}"
        return
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
        if got.dtype.kind == "f":
            signs = (np.signbit(x) & (x == 0) for x in (got, wanted))
            np.testing.assert_array_equal(*signs, "the signs of zeros differ")


def spoil(chain):
    """The program's inputs with one of them changed in a way that an op may have to refuse."""
    inputs = list(chain.program.inputs)
    index = chain.between(0, len(inputs) - 1)
    array = inputs[index] = inputs[index].copy()
    if array.ndim and (array.size == 0 or array.itemsize == 1 or chain.chance(0.4)):
        dim = chain.between(0, array.ndim - 1)
        size = max(array.shape[dim] + chain.pick(-1, 1), 0)
        inputs[index] = np.resize(array, (*array.shape[:dim], size, *array.shape[dim + 1 :]))
    elif array.itemsize > 1:
        is_float = array.dtype == np.float32
        bad = chain.pick(0, -1, np.nan, np.inf, 1e-40) if is_float else chain.pick(-129, -1, 1000)
        array.flat[chain.between(0, array.size - 1)] = bad
    return inputs
