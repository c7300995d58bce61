"""Arguments stay as they were, and each result is an array of its own."""

import itertools

import numpy as np

import qops

# Each op would be cheapest in its argument's buffer.
MODULE = """
!m = tensor<9x9xf32>
func.func @main(%a: !m, %b: !m, %c: !m, %d: !m, %e: !m) -> (!m, !m, !m, !m, !m, !m, !m) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %one = arith.constant 1.0 : f32
  %constant = arith.constant dense<2.0> : !m
  %product = linalg.matmul ins(%e, %e : !m, !m) outs(%a : !m) -> !m
  %inserted = tensor.insert %one into %b[%c0, %c1] : !m
  %looped = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %c) -> !m {
    %y = arith.addf %x, %x : !m
    scf.yield %y : !m
  }
  %called = func.call @negate(%d) : (!m) -> !m
  return %product, %inserted, %looped, %called, %called, %e, %constant : !m, !m, !m, !m, !m, !m, !m
}
func.func private @negate(%x: !m) -> !m attributes {no_inline} {
  %y = arith.negf %x : !m
  return %y : !m
}
"""


def test_nothing_is_shared(target):
    originals = np.random.default_rng(0).integers(-9, 9, (5, 9, 9)).astype(np.float32)
    expected = qops.compile(MODULE, target="reference")(*originals)
    function = qops.compile(MODULE, target=target)
    inputs = originals.copy()
    for _ in range(2):
        results = function(*inputs)
        np.testing.assert_array_equal(results, expected)
        np.testing.assert_array_equal(inputs, originals)
        for one, other in itertools.combinations([inputs, *results], 2):
            assert not np.shares_memory(one, other)
        # The next call must not see this in its constant.
        for result in results:
            result.fill(np.nan)
