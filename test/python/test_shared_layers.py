"""Equal layers are compiled once, and each keeps its own weights, scales and messages."""

import subprocess

import numpy as np
import pytest
from onnx_models import Model

import qops

LAYERS, WIDTH = 12, 24


def stack(count, symbolic=(0,)):
    """Each layer has an input and an output of its own, as a decoder's has its cache."""
    m = Model()
    x, outputs = m.input(m.floats(3, WIDTH), symbolic), []
    for layer in range(count):
        x = m.qdq(x, 0.02 + 0.001 * layer, np.uint8(128))
        weights = m.node("DequantizeLinear", m.codes(np.int8, WIDTH, WIDTH), np.float32(0.003))
        x = m.node("LayerNormalization", m.node("MatMul", x, weights), m.floats(WIDTH))
        rows = m.input(m.rng.integers(0, 5, 3), symbolic)
        x = m.node("Add", x, m.node("Gather", m.floats(5, WIDTH), rows, name=f"lookup{layer}"))
        outputs.append(m.node("Softmax", x))
    return qops.import_onnx(m.proto(*outputs), remarks=False), list(m.feeds.values())


@pytest.mark.parametrize(("symbolic", "target"), [((), "host"), ((0,), "host"), ((0,), "cuda-sim")])
def test_results_and_errors_are_each_layers_own(symbolic, target):
    module, inputs = stack(LAYERS, symbolic)
    function, reference = qops.compile(module, target), qops.compile(module, "reference")
    for got, wanted in zip(function(*inputs), reference(*inputs), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
    for layer in range(LAYERS):
        bad = [*inputs[: layer + 1], np.int64([0, 5 + layer, 0]), *inputs[layer + 2 :]]
        with pytest.raises(qops.Error, match=rf"lookup{layer}: .* {5 + layer}\b") as failure:
            function(*bad)
        with pytest.raises(qops.Error) as expected:
            reference(*bad)
        assert str(failure.value) == str(expected.value)


def test_more_layers_add_only_calls():
    def count_ops(layers):
        command = ["qops-opt", "--qops-to-vector=target=avx2"]
        text = subprocess.check_output(command, input=str(stack(layers)[0]), text=True)
        return [text.count(name) for name in ("vector.contract", "scf.for", "memref.alloc")]

    few, many = count_ops(LAYERS // 2), count_ops(LAYERS)
    assert few == many
    assert all(few)
