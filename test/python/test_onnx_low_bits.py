"""ONNX's weights of 2, 4 and 8 bits in blocks, against ONNX Runtime and NumPy."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import check, needs_recent_peer, qops_in

import qops

MICROSOFT = {"domain": "com.microsoft"}
INT4, UINT4 = map(helper.tensor_dtype_to_np_dtype, (TensorProto.INT4, TensorProto.UINT4))


def nibbles(m, dtype, *shape):
    low = -8 if dtype == INT4 else 0
    return m.rng.integers(low, low + 16, shape).astype(np.int8).astype(dtype)


def n_bits(m, x, *extra, depth=80, columns=6, bits=4, block=32, given=False, **attributes):
    blocks = -(-depth // block)
    parts = m.codes(np.uint8, columns, blocks, block * bits // 8), m.floats(columns * blocks)
    operands = [m.input(a) if given and not isinstance(a, str) else a for a in (*parts, *extra)]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    return m.node("MatMulNBits", x, *operands, **sizes, **attributes, **MICROSOFT)


def run(m, *outputs, target="reference"):
    return qops.compile(qops.import_onnx(m.proto(*outputs)), target)(*m.feeds.values())


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_n_bits(m, bits, given):
    if bits == 2:
        needs_recent_peer("has no 2-bit zero points")
    x = m.input(m.floats(2, 3, 80), symbolic=(0, 1))
    zero_points = m.codes(np.uint8, 6 * -(-3 * bits // 8))
    plain = n_bits(m, x, bits=bits, given=given)
    full = n_bits(m, x, zero_points, "", m.floats(6), bits=bits, given=given, accuracy_level=1)
    assert "quantize" not in check(m, plain, full, atol=2e-5 * 2**bits)


def test_level_4_shares_one_quantize(m):
    x = m.input(m.floats(5, 80), symbolic=(0,))
    ys = [n_bits(m, x, accuracy_level=4) for _ in range(3)]
    assert qops_in(qops.import_onnx(m.proto(*ys))).count("quantize") == 1
    np.testing.assert_allclose(run(m, *ys), m.expected(*ys), atol=1)
    np.testing.assert_array_equal(run(m, *ys, target="host"), run(m, *ys))


@pytest.mark.parametrize("is_whole", [False, True])
def test_float_zero_points(m, is_whole):
    zero_points = m.rng.uniform(0, 15, 18).astype(np.float32)
    y = n_bits(m, m.input(m.floats(2, 80)), zero_points.round() if is_whole else zero_points)
    ops = check(m, y, atol=1e-3)
    assert ops.count("fully_connected") == (1 if is_whole else 2)


def test_groups_in_any_order(m):
    groups = m.rng.permutation(np.arange(96, dtype=np.int32) // 32)
    check(m, n_bits(m, m.input(m.floats(2, 96)), "", groups, depth=96), atol=1e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"block_size": 24}, "block_size is 24, expected a power of 2"),
        ({"block_size": 64}, "weights have 288 elements, expected 384 .* block size of 64"),
        ({"block_size": 16, "K": 96}, "last dimension is 80, expected K = 96"),
        ({"bits": 3}, "bits is 3"),
        ({"accuracy_level": 5}, "accuracy_level is 5"),
    ],
)
def test_matmul_n_bits_is_checked(m, change, message):
    y = n_bits(m, m.input(m.floats(2, 80)), name="layer")
    for attribute in m.nodes[0].attribute:
        attribute.i = change.get(attribute.name, attribute.i)
    if "accuracy_level" in change:
        m.nodes[0].attribute.append(helper.make_attribute("accuracy_level", 5))
    with pytest.raises(qops.Error, match=f"'layer'.*{message}"):
        qops.import_onnx(m.proto(y))


def test_uneven_groups_are_refused(m):
    y = n_bits(m, m.input(m.floats(2, 80)), "", np.zeros(80, np.int32))
    with pytest.raises(qops.Error, match="g_idx"):
        qops.import_onnx(m.proto(y))


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(("dtype", "bits"), [(INT4, 4), (UINT4, 4), (np.uint8, 4), (np.uint8, 8)])
def test_gather_block_quantized(m, dtype, bits, has_zero_points):
    if dtype == np.uint8:
        needs_recent_peer("reads tables of bytes otherwise")
        parts = m.codes(dtype, 7, 40 * bits // 8), m.codes(dtype, 7, -(-3 * bits // 8))
    else:
        parts = nibbles(m, dtype, 7, 40), nibbles(m, dtype, 7, 3)
    ids = m.input(np.array([[6, -1], [0, 2]]), symbolic=(0, 1))
    operands = parts[0], ids, m.floats(7, 3), *parts[1:] * has_zero_points
    attributes = {"bits": bits} if dtype == np.uint8 else {}
    y = m.node("GatherBlockQuantized", *operands, block_size=16, **attributes, **MICROSOFT)
    assert check(m, y) == ["wrap", "gather", "dequantize"]


def test_gather_across_blocks(m, capfd):
    operands = nibbles(m, INT4, 33, 5), m.input(np.array([32, 1])), m.floats(3, 5)
    check(m, m.node("GatherBlockQuantized", *operands, block_size=16, quantize_axis=0, **MICROSOFT))
    assert "whole table is dequantized" in capfd.readouterr().err


def test_a_tied_table_is_stored_once(m):
    needs_recent_peer("reads tables of bytes otherwise")
    codes = m.constant(m.codes(np.uint8, 512, 2, 16))
    scales = m.constant(m.floats(512, 2).astype(np.float16).astype(np.float32))
    table, ids = m.node("Reshape", codes, np.array([512, -1])), m.input(np.array([3, 511]))
    common = {"bits": 4, "block_size": 32, **MICROSOFT}
    x = m.node("GatherBlockQuantized", table, ids, scales, **common)
    y = m.node("MatMulNBits", x, codes, scales, K=64, N=512, **common)
    check(m, y, atol=1e-2)
    assert len(qops.import_onnx(m.proto(y)).to_bytecode()) < 512 * 2 * 18 + 2000


@pytest.mark.parametrize("dtype", [INT4, UINT4, np.int8])
def test_dequantized_blocks_stay_packed(m, dtype):
    def weights(shape, axis, block=32):
        draw = m.codes if dtype == np.int8 else lambda *args: nibbles(m, *args)
        counts = [-(-n // block) if dim == axis else n for dim, n in enumerate(shape)]
        operands = draw(dtype, *shape), m.floats(*counts) / 8, draw(dtype, *counts)
        return m.node("DequantizeLinear", *operands, axis=axis, block_size=block)

    x = m.input(m.floats(3, 71), symbolic=(0,))
    ys = [
        m.node("MatMul", x, weights((71, 5), 0)),
        m.node("MatMul", x, m.node("Transpose", weights((5, 71), 1, block=100))),
        m.node("Gemm", x, weights((5, 71), 1), m.floats(5), transB=1, alpha=0.5),
        m.node("Gemm", x, weights((71, 5), 0, block=16)),
        m.node("Gather", weights((5, 70), 1), m.input(np.array([4, -5]))),
    ]
    ops = check(m, *ys, atol=1e-3)
    assert ops.count("dequantize") == 1
    assert ops[ops.index("dequantize") - 1] == "gather"


def test_low_bit_channels_stay_packed(m):
    x, scales = m.input(m.floats(3, 40)), np.abs(m.floats(5))
    by_column = m.node("DequantizeLinear", nibbles(m, INT4, 40, 5), scales, axis=1)
    whole = m.node("DequantizeLinear", nibbles(m, UINT4, 5, 40), scales[0], nibbles(m, UINT4))
    ys = m.node("MatMul", x, by_column), m.node("Gemm", x, whole, transB=1)
    assert "dequantize" not in check(m, *ys, atol=1e-3)


def test_low_bit_weights_beside_quantized_activations(m):
    x = m.qdq(m.input(m.floats(1, 3, 5, 5)), 0.05, np.uint8(128))
    w = m.node("DequantizeLinear", nibbles(m, INT4, 4, 3, 3, 3), np.abs(m.floats(4)), axis=0)
    assert check(m, m.node("Conv", x, w), atol=1e-3) == ["quantize", "conv2d"]


@pytest.mark.parametrize("target", ["reference", "host"])
def test_quantize_linear(m, target):
    x, ys = m.input(m.floats(3, 10) * 4, symbolic=(0,)), []
    for dtype in (INT4, UINT4):
        ys.append(m.qdq(x, 0.5, nibbles(m, dtype)))
        ys.append(m.qdq(x, np.abs(m.floats(3, 3)), nibbles(m, dtype, 3, 3), axis=1, block_size=4))
    ys.append(m.qdq(x, np.abs(m.floats(2, 10)), m.codes(np.int8, 2, 10), axis=0, block_size=2))
    scales, zero_points = np.abs(m.floats(1, 4)), nibbles(m, INT4, 1, 4)
    w = m.qdq(m.floats(10, 4) * 4, scales, zero_points, axis=0, block_size=16)
    check(m, *ys, m.node("MatMul", x, w), atol=1e-4, target=target)


@pytest.mark.skipif(not hasattr(TensorProto, "INT2"), reason="this onnx has no 2-bit types")
def test_two_bits_at_the_boundary_and_in_weights(m):
    m.opset, int2 = 25, helper.tensor_dtype_to_np_dtype(TensorProto.INT2)
    codes, scales = m.rng.integers(-2, 2, (20, 3)).astype(np.int8), m.floats(2, 3)
    w = m.node("DequantizeLinear", codes.astype(int2), scales, axis=0, block_size=16)
    x = m.node("DequantizeLinear", m.input(codes.T.astype(int2)), np.float32(0.5))
    y = m.node("MatMul", m.node("Identity", x), w)
    q = m.node("QuantizeLinear", y, np.float32(1), output_dtype=TensorProto.INT2)
    module = qops.import_onnx(m.proto(y, q))
    reals, rounded = qops.compile(module, "reference")(codes.T.copy())
    assert "!qops.blocked<i2, 16, f32, transposed>" in str(module)
    np.testing.assert_allclose(reals, codes.T / 2 @ (codes * scales.repeat(16, 0)[:20]), atol=1e-5)
    np.testing.assert_array_equal(rounded, reals.round().clip(-2, 1).astype(np.int8), strict=True)


def test_packed_external_data(m, tmp_path):
    w = m.node("DequantizeLinear", nibbles(m, INT4, 33, 3), m.floats(3, 3), axis=0, block_size=16)
    y = m.node("MatMul", m.input(m.floats(2, 33)), w)
    onnx.save(m.proto(y), tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    got = qops.compile(tmp_path / "m.onnx", "reference")(*m.feeds.values())
    np.testing.assert_allclose(got, m.expected(y)[0], atol=1e-4)
