"""Runs hopper.mlir as it was saved for sm_90a, with good indices and with a bad one."""

import sys

import numpy as np

import qops

function = qops.load(sys.argv[1])
table = np.repeat(np.arange(4, dtype=np.uint8), 64).reshape(4, 64)
assert function(table, np.int64([3, 1])).tolist() == [[192] * 64, [64] * 64]
try:
    function(table, np.int64([4]))
except qops.Error as error:
    assert "index" in str(error)
else:
    sys.exit("a bad index went unnoticed")
