"""Every form of attention in ONNX, against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx_models import Model, check, needs_recent_peer, qops_in

import qops

f16, f32, i32, i64 = np.float16, np.float32, np.int32, np.int64
HEADS, KV_HEADS, SIZE = 4, 2, 32
COMPILED = ["host", "cuda-sim"]


def tensor(m, *shape, dtype=f32):
    """An input whose sizes are symbolic where they are pairs of a name and a number."""
    name = m.symbolic(*(n[0] if isinstance(n, tuple) else n for n in shape), dtype=dtype)
    m.feeds[name] = m.floats(*(n[1] if isinstance(n, tuple) else n for n in shape)).astype(dtype)
    return name


def fused(m, op_type, *inputs, **attributes):
    inputs = list(inputs)
    while isinstance(inputs[-1], str) and not inputs[-1]:
        inputs.pop()
    return m.node(op_type, *inputs, domain="com.microsoft", outputs=3, **attributes)


def group_query(m, lengths=(8,), new=3, past=5, dtype=f32, has=(), **attributes):
    """`has` names optional inputs. Its outputs are cut to what ONNX Runtime defines."""
    batch, step, total = ("batch", len(lengths)), ("new", new), max(lengths)
    widths = [HEADS, KV_HEADS, KV_HEADS]
    if "packed" in has:
        inputs = [tensor(m, batch, step, sum(widths) * SIZE, dtype=dtype), "", ""]
    else:
        inputs = [tensor(m, batch, step, heads * SIZE, dtype=dtype) for heads in widths]
    kept = np.int8 if "int8" in has else dtype
    inputs += [tensor(m, batch, KV_HEADS, ("past", past), SIZE, dtype=kept) for _ in "kv"]
    inputs += [m.input(i32(lengths) - 1), m.input(np.array(total, i32))]
    angles = m.floats(80, attributes.pop("pairs", SIZE // 2))
    inputs += [f(angles).astype(dtype) if "rotary" in has else "" for f in (np.cos, np.sin)]
    inputs.append(m.input(m.rng.integers(80, size=(len(lengths), new))) if "ids" in has else "")
    inputs.append(tensor(m, 1, HEADS, step, ("total", total)) if "bias" in has else "")
    inputs.append(m.floats(HEADS) if "sinks" in has else "")
    if "int8" in has:
        inputs += [f32([1 / 32]), f32(2.0 ** m.rng.integers(-6, -4, (1, KV_HEADS, 1, SIZE)))]
        if attributes["v_quant_type"] == "PER_TENSOR":
            inputs[-1] = f32([1 / 64])
        else:
            inputs[-2] = inputs[-1]
    attributes |= {"num_heads": HEADS, "kv_num_heads": KV_HEADS, "do_rotary": int("rotary" in has)}
    return fused(m, "GroupQueryAttention", *inputs, **attributes)


def int8(kind):
    return {"has": ["int8"], "k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": 8}


GROUP_QUERY = {
    "prompt": {"lengths": [3, 3], "past": 0, "has": ["rotary"]},
    "chunk": {"has": ["rotary", "packed"], "rotary_interleaved": 1, "scale": 0.3},
    "part_turned": {"has": ["rotary"], "pairs": 8},
    "ragged_step": {"lengths": [70, 4, 1], "new": 1, "past": 69, "has": ["rotary"]},
    "spare_room": {"lengths": [6, 3], "new": 1, "past": 20, "has": ["rotary"]},
    "softcap": {"softcap": 1.5},
    "smooth": {"smooth_softmax": 1},
    "float16": {"dtype": f16, "has": ["rotary"]},
    "window": {"local_window_size": 3},
    "position_ids": {"has": ["rotary", "ids"]},
    "prompt_position_ids": {"lengths": [3, 3], "past": 0, "has": ["rotary", "ids"]},
    "bias": {"has": ["bias"], "past": 11},
    "sinks": {"has": ["sinks"]},
    "int8": int8("PER_TENSOR"),
    "int8_channels": int8("PER_CHANNEL"),
}


def compare_group_query(name, target):
    if list(GROUP_QUERY).index(name) >= list(GROUP_QUERY).index("window"):
        needs_recent_peer("lacks this form, or counts a window in another way")
    m = Model()
    outputs = group_query(m, **GROUP_QUERY[name])
    ops = check(m, *outputs, atol=4e-3 if name == "float16" else 1e-5, target=target)
    assert ops.count("attention") == 1 and ops.count("append") == 2


@pytest.mark.parametrize("name", GROUP_QUERY)
def test_group_query(name):
    compare_group_query(name, "reference")


@pytest.mark.parametrize("target", COMPILED)
@pytest.mark.parametrize(
    "name",
    ["chunk", *(pytest.param(n, marks=pytest.mark.slow) for n in ("float16", "bias", "int8"))],
)
def test_group_query_compiled(name, target):
    compare_group_query(name, target)


def run(m, outputs, target="reference"):
    return qops.compile(qops.import_onnx(m.proto(*outputs)), target)(*m.feeds.values())


@pytest.mark.parametrize("name", ["chunk", "float16", "int8"])
def test_group_query_keeps_its_caches_in_place(name):
    m = Model()
    module = qops.import_onnx(m.proto(*group_query(m, **GROUP_QUERY[name])))
    assert [cache[1:] for cache in qops.compile(module, "reference").caches] == [(1, 2), (2, 2)]


@pytest.mark.parametrize("inner", [f16, f32])
def test_a_cache_that_casts_make_a_copy_gets_a_remark(inner, capfd):
    m, to = Model(), {f16: TensorProto.FLOAT16, f32: TensorProto.FLOAT}
    past, new = (m.node("Cast", m.symbolic(1, 2, n, 8), to=to[inner]) for n in ("past", "new"))
    keys = m.node("Concat", past, new, axis=2, name="keys")
    scores = m.node("MatMul", new, m.node("Transpose", keys, perm=[0, 1, 3, 2]))
    y = m.node("MatMul", m.node("Softmax", scores), keys)
    module = qops.import_onnx(m.proto(y, m.node("Cast", keys, to=to[f32])))
    is_copied = not qops.compile(module, "reference").caches
    assert ("keys: remark: its cache is copied" in capfd.readouterr().err) == is_copied
    assert is_copied == (inner == f16)


def test_a_prompt_that_is_padded_on_the_right():
    m = Model()
    outputs = group_query(m, lengths=[2, 4], new=4, past=0, has=["rotary"])
    (y, *caches), (expected, *wanted) = run(m, outputs), m.expected(*outputs)
    np.testing.assert_allclose(y[0, :2], expected[0, :2], atol=1e-5)
    np.testing.assert_allclose(y[1], expected[1], atol=1e-5)
    np.testing.assert_allclose(
        np.stack(caches)[..., :2, :], np.stack(wanted)[..., :2, :], atol=1e-5
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_heads": 3}, "num_heads is 3, expected a multiple of kv_num_heads, 2"),
        ({"num_heads": 6}, "128 features, expected a multiple of 6 heads"),
        ({"kv_num_heads": 4}, "dimension 1 of the past is 2, expected 4"),
        ({"local_window_size": 0}, "window has 0 positions"),
        ({"sliding_window_cache": 1}, "sliding_window_cache is not supported"),
    ],
)
def test_bad_group_query(options, message):
    m = Model()
    inputs = [tensor(m, 1, 3, heads * SIZE) for heads in (HEADS, KV_HEADS, KV_HEADS)]
    inputs += [tensor(m, 1, KV_HEADS, 5, SIZE) for _ in "kv"] + [i32([7]), i32(8)]
    attributes = {"num_heads": HEADS, "kv_num_heads": KV_HEADS} | options
    with pytest.raises(qops.Error, match=f"'layer'.*{message}"):
        run(m, fused(m, "GroupQueryAttention", *inputs, name="layer", **attributes))


@pytest.mark.parametrize("last", [-3, 8, 2**31 - 1])
def test_a_length_outside_the_cache(last):
    m = Model()
    outputs = group_query(m)
    m.feeds["x5"][0] = last
    with pytest.raises(qops.Error, match="length"):
        run(m, outputs)


@pytest.mark.parametrize(
    "has",
    [
        [],
        ["bias", "padding"],
        ["cross", "ends"],
        ["past", "causal", "scores"],
        ["heads", "padding"],
    ],
    ids="-".join,
)
def test_multi_head(has):
    m, batch, width = Model(), ("batch", 2), HEADS * SIZE
    keys = ("keys", 5) if {"cross", "heads"} & set(has) else ("new", 3)
    shape = (batch, HEADS, keys, SIZE) if "heads" in has else (batch, keys, width)
    inputs = [tensor(m, batch, ("new", 3), width), tensor(m, *shape), tensor(m, *shape)]
    inputs.append(m.floats(3 * width) if "bias" in has else "")
    mask = i32([2, 4]) if "ends" in has else i32(np.arange(keys[1]) < [[2], [9]])
    inputs.append(m.input(mask) if {"ends", "padding"} & set(has) else "")
    inputs.append(tensor(m, 1, HEADS, ("new", 3), ("all", 7)) if "scores" in has else "")
    inputs += [tensor(m, batch, HEADS, ("past", 4), SIZE) for _ in "kv" if "past" in has]
    options = {"num_heads": HEADS, "unidirectional": int("causal" in has)}
    outputs = fused(m, "MultiHeadAttention", *inputs, **options)
    if "past" not in has:
        del m.nodes[-1].output[1:], outputs[1:]
    assert "attention" in check(m, *outputs, atol=1e-5)


def exported(m, style, dtype=f32):
    """A layer of a decoder, as an exporter writes it."""
    batch, new = ("batch", 2), ("new", 3)
    queries = tensor(m, batch, HEADS, new, SIZE, dtype=dtype)
    caches = [
        m.node(
            "Concat",
            tensor(m, batch, KV_HEADS, ("past", 4), SIZE, dtype=dtype),
            tensor(m, batch, KV_HEADS, new, SIZE, dtype=dtype),
            axis=2,
        )
        for _ in "kv"
    ]

    def shape(*sizes):
        dims = {"batch": (queries, 0), "all": (caches[0], 2)}
        parts = [
            m.node("Shape", dims[n][0], start=dims[n][1], end=dims[n][1] + 1)
            if n in dims
            else i64([n])
            for n in sizes
        ]
        return m.node("Concat", *parts, axis=0)

    def repeat(x):
        # With `tiled`, head `h` reads the keys of `h % 2`, which `qops.attention` cannot.
        x = m.node("Unsqueeze", x, i64([1 if style == "tiled" else 2]))
        x = m.node("Expand", x, shape("batch", 2, 2, "all", SIZE))
        return m.node("Reshape", x, shape("batch", HEADS, "all", SIZE))

    keys, values = map(repeat, caches)
    is_seen = m.symbolic("batch", 1, "new", "total", dtype=bool)
    m.feeds[is_seen] = m.rng.random((2, 1, 3, 7)) < 0.7
    m.feeds[is_seen][0, 0, 0] = False
    if style == "sdpa":
        keys = m.node("Transpose", m.node("Reshape", keys, shape(-1, "all", SIZE)), perm=[0, 2, 1])
        keys = m.node("Reshape", keys, shape("batch", HEADS, SIZE, "all"))
        scores = m.node("MatMul", *(m.node("Mul", x, dtype(0.5)) for x in (queries, keys)))
        scores = m.node("Add", scores, m.node("Where", is_seen, dtype(0), dtype(-np.inf)))
        weights = m.node("Softmax", scores)
        weights = m.node("Where", m.node("IsNaN", weights), dtype(0), weights)
    else:
        scores = m.node("MatMul", queries, m.node("Transpose", keys, perm=[0, 1, 3, 2]))
        scores = m.node("Div", scores, f32(4))
        if style == "capped":
            scores = m.node("Mul", m.node("Tanh", m.node("Div", scores, f32(2))), f32(2))
        scores = m.node("Add", m.floats(HEADS, 1, 7), scores)
        filler = f32(-1 if style == "mild_filler" else np.finfo(f32).min)
        scores = m.node("Where", is_seen, scores, filler)
        weights = m.node("Softmax", scores, axis=2 if style == "other_axis" else -1)
    return m.node("MatMul", weights, values), *caches


@pytest.mark.parametrize("style", ["sdpa", "eager", "capped", "tiled"])
def test_exported_attention_is_recognized(style):
    m = Model()
    outputs = exported(m, style)
    ops = check(m, *outputs, atol=1e-5)
    assert "attention" in ops and "matmul" not in ops
    # The keys and the values are read where they are.
    assert ("reshape" in ops) == (style == "tiled")


@pytest.mark.parametrize("style", ["mild_filler", "other_axis"])
def test_what_only_looks_like_attention(style):
    m = Model()
    assert "attention" not in check(m, *exported(m, style), atol=1e-5)


@pytest.mark.parametrize(
    "target", ["reference", *(pytest.param(x, marks=pytest.mark.slow) for x in COMPILED)]
)
def test_an_exported_float16_cache_is_not_widened(target):
    m = Model()
    outputs = exported(m, "sdpa", f16)
    module = qops.import_onnx(m.proto(*outputs))
    (line,) = (line for line in str(module).splitlines() if "qops.attention" in line)
    assert line.count(f"x{KV_HEADS}x?x{SIZE}xf16>") == 2
    check(m, *outputs, atol=4e-3, target=target)


def test_a_batch_of_matrices():
    m = Model()
    queries, keys, values = (tensor(m, ("n", 6), ("length", 5), size) for size in (8, 8, 3))
    scores = m.node("MatMul", queries, m.node("Transpose", keys, perm=[0, 2, 1]))
    scores = m.node("Add", scores, tensor(m, ("n", 6), 1, ("length", 5)))
    y = m.node("MatMul", m.node("Softmax", scores), values)
    assert "attention" in check(m, y, atol=1e-5)


@pytest.mark.parametrize(("depth", "width"), [(1024, 1024), (1025, 4), (4, 1025)])
def test_heads_that_are_too_large_stay_products(depth, width):
    m = Model()
    scores = m.node("MatMul", tensor(m, 1, 2, depth), tensor(m, 1, depth, 3))
    y = m.node("MatMul", m.node("Softmax", scores), tensor(m, 1, 3, width))
    assert ("attention" in check(m, y, atol=1e-4)) == (depth == width)


@pytest.mark.parametrize("size", [1024, 1025])
def test_standard_attention_takes_heads_of_any_size(size):
    needs_recent_peer("lacks Attention")
    m = Model(opset=23)
    inputs = (tensor(m, 1, 3, 2 * size) for _ in "qkv")
    y = m.node("Attention", *inputs, q_num_heads=2, kv_num_heads=2)
    assert ("attention" in check(m, y, atol=1e-4)) == (size == 1024)


def test_keys_that_all_samples_share_stay_products():
    m = Model()
    scores = m.node("MatMul", tensor(m, ("n", 2), 2, 3, 8), tensor(m, ("m", 1), 2, 8, 5))
    y = m.node("MatMul", m.node("Softmax", scores), tensor(m, ("m", 1), 2, 5, 8))
    assert "attention" not in check(m, y, atol=1e-5)


@pytest.mark.parametrize("is_quantized", [False, True])
def test_a_decoders_tied_last_layer_stays_in_bytes(is_quantized):
    m = Model()
    table = m.node("Transpose", m.codes(np.uint8, 4096, 256))
    x = m.input(m.floats(1, 256))
    x = m.node("Relu", m.qdq(x, 0.03, np.uint8(128)) if is_quantized else x)
    y = m.node("MatMul", x, m.node("DequantizeLinear", table, f32(2**-8), np.uint8(120)))
    ops = check(m, y, atol=1e-4)
    assert "dequantize" not in ops and ("wrap" in ops) != is_quantized


def test_layers_share_their_positions():
    m = Model()
    y, *caches = group_query(m, has=["rotary"])
    second = [y, *m.nodes[0].input[1:]]
    second[3:5] = (tensor(m, ("batch", 1), KV_HEADS, ("past", 5), SIZE) for _ in "kv")
    outputs = fused(m, "GroupQueryAttention", *second)
    m.nodes[1].attribute.extend(m.nodes[0].attribute)
    module = qops.import_onnx(m.proto(*outputs, *caches))
    appends = [line for line in str(module).splitlines() if "qops.append" in line]
    assert qops_in(module).count("append") == 4
    assert len({line[line.index(" at(") : line.index(" axis")] for line in appends}) == 1
