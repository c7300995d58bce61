"""Runs a saved caches.mlir: in place, on a cache that is full, and over rows that are shared."""

import sys

import numpy as np

import qops

function = qops.load(sys.argv[1])
ones = np.ones((2, 5000), np.int8)
first = function(ones[:, :0], ones[:, :1], np.int32([0, 0]), 1)
second = function(first, 2 * ones[:, :1], np.int32([1, 1]), 2)
assert np.shares_memory(first, second)
assert function(second, ones, np.int32([2, 2]), 5002).sum() == 10006
assert function(second, 3 * ones[:, :1], np.int32([2, 0]), 3).tolist() == [[1, 2, 3], [3, 0, 0]]
assert second.tolist() == [[1, 2], [1, 2]]
