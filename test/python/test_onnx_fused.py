"""The ops that ONNX Runtime's optimizer writes, against its own kernels."""

import subprocess
from functools import partial

import numpy as np
import onnx
import pytest
from onnx_models import check

import qops

f32, i8, u8, i32 = np.float32, np.int8, np.uint8, np.int32
BATCH, LENGTH, WIDTH, HEADS = 3, 5, 24, 4
CASES = {}


def case(**variants):
    """Adds a case for each set of options."""

    def add(function):
        for name, options in (variants or {"plain": {}}).items():
            CASES[f"{function.__name__}-{name}"] = partial(function, **options)
        return function

    return add


def fused(m, op, *inputs, **attributes):
    return m.node(op, *inputs, domain="com.microsoft", **attributes)


def hidden(m):
    return m.input(m.floats(BATCH, LENGTH, WIDTH), [0, 1])


def make_mask(m, kind):
    if kind is None:
        return ""
    masks = {
        "ends": [5, 1, 3],
        "ends and starts": [5, 2, 3, 1, 0, 2],
        "keys": np.arange(LENGTH) < np.array([[5], [1], [3]]),
        "pairs": m.rng.integers(2, size=(BATCH, LENGTH, LENGTH)) | np.eye(LENGTH, dtype=int),
    }
    return m.input(np.array(masks[kind], i32), [0] if kind != "ends and starts" else [])


@case(
    plain={},
    ends={"mask": "ends"},
    starts={"mask": "ends and starts"},
    keys={"mask": "keys", "scale": 0.3, "mask_filter_value": -1.5},
    pairs={"mask": "pairs"},
    causal={"mask": "keys", "unidirectional": 1},
    past={"past": 2, "unidirectional": 1, "outputs": 2},
    bias={"has_bias": True, "mask": "ends", "qkv_hidden_sizes": [16, 16, 40]},
)
def attention(m, mask=None, past=0, has_bias=False, **attributes):
    inputs = [hidden(m), m.floats(WIDTH, 3 * WIDTH) / 4, m.floats(3 * WIDTH), make_mask(m, mask)]
    inputs.append(m.input(m.floats(2, BATCH, HEADS, past, WIDTH // HEADS), [3]) if past else "")
    inputs.append(m.input(m.floats(1, HEADS, LENGTH, LENGTH)) if has_bias else "")
    return fused(m, "Attention", *inputs, num_heads=HEADS, **attributes)


@case(tensor={"shape": ()}, column={"shape": (3 * WIDTH,)})
def quantized_attention(m, shape):
    x, scale, zero_point = m.node("DynamicQuantizeLinear", hidden(m), outputs=3)
    weights, scales = m.codes(i8, WIDTH, 3 * WIDTH) // 2, f32(m.rng.uniform(0.004, 0.008, shape))
    inputs = x, weights, m.floats(3 * WIDTH), scale, scales, make_mask(m, "keys"), zero_point
    return fused(m, "QAttention", *inputs, np.zeros(shape, i8), num_heads=HEADS)


def ids(m, count):
    return m.input(m.rng.integers(count, size=(BATCH, LENGTH), dtype=i32), [0, 1])


@case(plain={}, positions={"has_positions": True})
def embedding(m, has_positions=False):
    tables = [m.floats(rows, WIDTH) for rows in (11, 7, 2)]
    inputs = [
        ids(m, 11),
        ids(m, 2),
        *tables,
        m.floats(WIDTH),
        m.floats(WIDTH),
        make_mask(m, "keys"),
    ]
    inputs += [ids(m, 7)] if has_positions else []
    return fused(m, "EmbedLayerNormalization", *inputs, outputs=3)


@case()
def quantized_embedding(m):
    codes = [m.codes(u8, *rows, WIDTH) for rows in ([11], [7], [2], [], [])]
    parameters = [f32(0.01 * n) for n in range(1, 6)] + [u8(120 + n) for n in range(5)]
    inputs = ids(m, 11), ids(m, 2), *codes, make_mask(m, "keys"), *parameters
    return fused(m, "QEmbedLayerNormalization", *inputs, outputs=2)


@case(
    plain={"op": "SkipLayerNormalization", "vectors": 3},
    bare={"op": "SkipLayerNormalization", "vectors": 1},
    simplified={"op": "SkipSimplifiedLayerNormalization", "vectors": 2},
)
def skip_norm(m, op, vectors):
    y, *_, total = fused(m, op, hidden(m), hidden(m), *m.floats(vectors, WIDTH), outputs=4)
    return [y, total]


@case(last={"shape": [WIDTH]}, two={"shape": [LENGTH, WIDTH]})
def simplified_norm(m, shape):
    return m.node("SimplifiedLayerNormalization", hidden(m), m.floats(*shape), axis=-len(shape))


@case(bias={"op": "BiasGelu"}, fast={"op": "FastGelu"}, quick={"op": "QuickGelu"})
def gelu(m, op):
    return fused(m, op, hidden(m), *([] if op == "QuickGelu" else [m.floats(WIDTH)]))


@case(b={"transB": 1, "alpha": 0.5}, a={"transA": 1})
def matmul(m, **attributes):
    return fused(m, "FusedMatMul", hidden(m), hidden(m), **attributes)


@case()
def gemm(m):
    inputs = m.input(m.floats(3, 8), [0]), m.floats(5, 8), m.floats(5)
    return fused(m, "FusedGemm", *inputs, transB=1, activation="LeakyRelu", activation_alpha=0.2)


@case(relu={"activation": "Relu"}, clip={"activation": "Clip", "activation_params": [-1.0, 2.0]})
def conv(m, **attributes):
    x, addend = m.input(m.floats(2, 3, 5, 5), [0]), m.input(m.floats(2, 4, 3, 3), [0])
    return fused(m, "FusedConv", x, m.floats(4, 3, 3, 3), m.floats(4), addend, **attributes)


@case(
    halves={"shape": (BATCH, LENGTH, WIDTH)},
    pairs={"shape": (BATCH, 2, LENGTH, 6), "interleaved": 1, "is_offset": True},
    partly={"shape": (BATCH, LENGTH, WIDTH), "num_heads": 2, "rotary_embedding_dim": 6},
)
def rotary(m, shape, is_offset=False, **attributes):
    x = m.input(m.floats(*shape), [0, len(shape) - 2])
    positions = np.int64([2]) if is_offset else m.rng.integers(9, size=(BATCH, LENGTH))
    return fused(m, "RotaryEmbedding", x, m.input(positions), *m.floats(2, 9, 3), **attributes)


@case()
def channels_last(m):
    x, of_x, of_y = m.input(m.codes(u8, 2, 9, 8, 3), [0]), (f32(0.5), u8(7)), (f32(64), u8(128))
    weights = m.codes(i8, 4, 3, 3, 2) // 2, f32(0.5), i8(0)
    y = fused(m, "QLinearConv", x, *of_x, *weights, *of_y, channels_last=1, strides=[2, 1])
    y = fused(m, "NhwcMaxPool", y, kernel_shape=[2, 3])
    return y, fused(m, "QLinearGlobalAveragePool", y, *of_y, *of_y, channels_last=1)


COMPILED = [
    "quantized_attention-column",
    *(
        pytest.param(name, marks=pytest.mark.slow)
        for name in [
            "attention-past",
            "attention-starts",
            "channels_last-plain",
            "quantized_embedding-plain",
            "rotary-pairs",
            "skip_norm-simplified",
        ]
    ),
]


def compare(m, name, target):
    outputs = CASES[name](m)
    check(m, *([outputs] if isinstance(outputs, str) else outputs), atol=3e-5, target=target)


@pytest.mark.parametrize("name", CASES)
def test_reference(m, name):
    compare(m, name, "reference")


@pytest.mark.parametrize("target", ["host", "cuda-sim"])
@pytest.mark.parametrize("name", COMPILED)
def test_compiled(m, name, target):
    compare(m, name, target)


def test_random_tokens_are_in_the_table(m, tmp_path):
    words = m.node("Cast", m.symbolic(2, 5, dtype=np.int64), to=onnx.TensorProto.INT32)
    weights = m.floats(11, WIDTH), m.floats(7, WIDTH), "", *m.floats(2, WIDTH)
    onnx.save(
        m.proto(fused(m, "EmbedLayerNormalization", words, "", *weights)), tmp_path / "m.onnx"
    )
    subprocess.run(
        ["qops-run", tmp_path / "m.onnx", "--random-inputs", "--target=reference"], check=True
    )


def test_token_outside_the_table(m):
    function = qops.compile(qops.import_onnx(m.proto(*embedding(m))), "reference")
    m.feeds["x0"][1, 2] = -1
    with pytest.raises(qops.Error, match="index -1"):
        function(*m.feeds.values())


@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
@pytest.mark.parametrize(
    ("batch", "of_a", "of_b"),
    [((), (5,), (7,)), ((2,), (5,), ()), ((2,), (2, 5, 1), (2, 1, 7))],
)
def test_zero_point_for_each_row(m, target, batch, of_a, of_b):
    """ONNX Runtime takes none of these."""
    a, b = m.codes(u8, *batch, 5, 9), m.codes(i8, *batch, 9, 7)
    za, zb = m.codes(u8, *of_a), m.codes(i8, *of_b)
    y = m.node("MatMulInteger", m.input(a, [0]), b, m.input(za, [0]), zb)
    function = qops.compile(qops.import_onnx(m.proto(y)), target)
    column = za[:, None] if za.ndim == 1 else za
    np.testing.assert_array_equal(function(a, za), (i32(a) - column) @ (i32(b) - zb), strict=True)
