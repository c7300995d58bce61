"""Functions with many inputs, layers and results, whose small loops become shared functions."""

import subprocess

import numpy as np
import pytest
from programs import Program, Quantized, as_list

import qops

X, W = Quantized("u8", 0.05, 128), Quantized("i8", 0.004)


def chain(count, hidden=()):
    """A program, the result of each of its layers, and their weights."""
    random, program = np.random.default_rng(0), Program()
    x = program.tensor(random.integers(0, 256, (1, 16), np.uint8), X, hidden=hidden)
    results = []
    for _ in range(count):
        weights = program.tensor(random.integers(-127, 128, (16, 16), np.int8), W)
        results.append(x := program.op("fully_connected", [x, weights], X, (1, 16), hidden))
    return program, results, program.arguments[1:]


@pytest.mark.parametrize("hidden", [(), (0,)])
@pytest.mark.parametrize("target", ["host", "cuda-sim"])
def test_prepared_layers_and_their_concat(hidden, target):
    program, results, weights = chain(24, hidden)
    results.append(program.op("concat", results, X, (1, 24 * 16), hidden, axis=1))
    function = qops.compile(program.text(*results, prepared=weights), target=target)
    got = function(function.prepare(*program.inputs[1:]), program.inputs[0])
    wanted = qops.compile(program.text(*results), target="reference")(*program.inputs)
    assert len(np.unique(wanted[-2])) > 2
    for actual, expected in zip(as_list(got), wanted, strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_equal_small_layers_share_their_code():
    def count_loops(layers):
        program, results, weights = chain(layers)
        text = program.text(results[-1], prepared=weights)
        command = ["qops-opt", "--qops-to-llvm=target=avx2"]
        return subprocess.check_output(command, input=text, text=True).count("llvm.cond_br")

    assert count_loops(20) == count_loops(40) > 0
