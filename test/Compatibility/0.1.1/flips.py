"""Runs flips.mlir, saved for avx2, whose code has the runtime pack its weights."""

import sys

import numpy as np

import qops

x = (np.arange(4 * 24) * 89 % 256).astype(np.uint8).reshape(4, 24)
w = ((np.arange(16 * 24) * 57 % 256 - 128).reshape(16, 24) * np.arange(24) // 23).astype(np.int8)
function = qops.load(sys.argv[1])
np.testing.assert_array_equal(function(function.prepare(w), x), x.astype(np.int32) @ w.T)
