"""`qops.quantize` with `weight_bits`."""

import re

import numpy as np
import pytest
from onnx_models import qops_in
from programs import Blocked, Program

import qops


def decoder(m, dtype=np.float32):
    """A table, two layers of one input, and a transposed copy of the table, as torch writes it."""

    def weights(*shape):
        return (m.floats(*shape) / 8).astype(dtype)

    table = weights(300, 72)
    x = m.node("Gather", table, m.input(m.rng.integers(0, 300, (2, 9)), symbolic=(0, 1)))
    gate, up = (m.node("MatMul", x, weights(72, 72), name=name) for name in ("gate", "up"))
    hidden = m.node("Add", m.node("Add", gate, weights(72)), up)
    return qops.import_onnx(m.proto(m.node("MatMul", hidden, table.T.copy(), name="head")))


def error_of(quantized, module, *inputs):
    got, wanted = (qops.compile(each, "reference")(*inputs) for each in (quantized, module))
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize(
    ("options", "element", "limit"),
    [
        ({"weight_bits": 4}, "u4, 32, f16", 0.15),
        ({"weight_bits": 4, "block_size": 16, "zero_points": True}, "u4, 16, f16, zero_p", 0.13),
        ({"weight_bits": 8, "activations": "float"}, "i8, 32, f16", 0.01),
        ({"weight_bits": 2}, "u2, 32, f16", 0.6),
    ],
)
def test_a_decoder(m, options, element, limit):
    module = decoder(m)
    quantized = qops.quantize(module, **options)
    assert error_of(quantized, module, *m.feeds.values()) < limit
    assert f"!qops.blocked<{element}" in str(quantized)
    assert qops_in(quantized).count("quantize") == (0 if "activations" in options else 2)
    assert "x72xf32>" not in "".join(re.findall(r"arith.constant.*", str(quantized)))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_tied_table_is_stored_once(m, dtype):
    quantized = qops.quantize(decoder(m, dtype), weight_bits=4)
    assert len(quantized.to_bytecode()) < (300 + 2 * 72) * 3 * 18 + 3000


def test_options_for_single_layers(m, capsys):
    module, batch = decoder(m), tuple(m.feeds.values())
    text = str(qops.quantize(module, exclude=["up"], weight_bits=4, embedding_bits=8))
    assert re.search(r"gather.*blocked<i8, 32, f16>", text)
    assert re.search(r"matmul.*keep_float.*tensor<72x72xf32>", text)
    qops.quantize(module, [batch], weight_bits=4, report=True, target="reference")
    assert re.search(r"head +\d+\.\d+% +\d+\.\d+%", capsys.readouterr().out)


@pytest.mark.parametrize("magnitude", [1, 1e-9, 1e9])
@pytest.mark.parametrize("zero_points", [False, True])
def test_the_search_beats_the_plain_scale(magnitude, zero_points):
    program = Program()
    w = np.float32(np.random.default_rng(0).normal(size=(64, 64)) * magnitude)
    x, weights = program.tensor(np.eye(64, dtype=np.float32)), program.tensor(w, constant=True)
    module = qops.Module(program.text(program.op("matmul", [x, weights], "f32", w.shape)))
    searched = qops.quantize(module, weight_bits=4, zero_points=zero_points, activations="float")
    plain = program.tensor(w, Blocked("u4", 32, "f32", zero_points, True), constant=True)
    plain = program.text(program.op("matmul", [x, plain], "f32", w.shape))
    errors = [error_of(each, module, *program.inputs) for each in (searched, plain)]
    assert errors[0] < 0.97 * errors[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight_bits": 3}, "weight_bits is 3, expected 2, 4 or 8"),
        ({"weight_bits": 4, "block_size": 24}, "block size is 24, expected a multiple of 16"),
        ({"weight_bits": 4, "activations": "int4"}, "activations is 'int4'"),
        ({"weight_bits": 4, "embedding_bits": 0}, "embedding_bits is 0, expected 8, 4 or 2"),
        ({"block_size": 64}, "need weight_bits"),
    ],
)
def test_bad_options(m, options, message):
    with pytest.raises(qops.Error, match=message):
        qops.quantize(decoder(m), **options)
