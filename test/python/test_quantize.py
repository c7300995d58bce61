"""`qops.quantize`, calibration and the report of each layer's error."""

import io
import sys

import numpy as np
import pytest

import qops

# Option syntax gives a meaning to each of these characters.
ODD_NAME = "/stem, {a} \"b\" 'c' \\41 é"
REFERENCE = {"target": "reference"}


def constant(array):
    sizes = "".join(f"{size}x" for size in array.shape)
    return f'arith.constant dense<"0x{np.float32(array).tobytes().hex()}"> : tensor<{sizes}f32>'


def network(outlier=0.0):
    """A residual block. `outlier` spoils the second conv's weights, for an input that is dead."""
    random = np.random.default_rng(0)
    first, second = random.normal(0, 0.2, (8, 3, 3, 3)), random.normal(0, 0.2, (8, 8, 3, 3))
    bias = random.normal(0, 0.1, 8)
    first[0], bias[0], second[:, 0] = 0, 0, outlier
    image, pooled = "tensor<?x8x6x6xf32>", "tensor<?x8x1x1xf32>"
    name = "".join(f"\\{byte:02X}" for byte in ODD_NAME.encode())
    return qops.Module(f"""
    func.func @main(%x: tensor<?x3x8x8xf32>) -> tensor<?x5xf32> {{
      %w = {constant(first)}
      %v = {constant(second)}
      %b = {constant(bias)}
      %u = {constant(random.normal(0, 0.3, (5, 8)))}
      %0 = qops.conv2d %x, %w bias(%b)
          : (tensor<?x3x8x8xf32>, tensor<8x3x3x3xf32>, tensor<8xf32>) -> {image} loc("{name}")
      %1 = qops.relu %0 : ({image}) -> {image}
      %2 = qops.conv2d %1, %v padding = [1, 1, 1, 1]
          : ({image}, tensor<8x8x3x3xf32>) -> {image} loc("conv2")
      %3 = qops.add %2, %1 activation = relu : ({image}, {image}) -> {image}
      %4 = qops.avg_pool2d %3 global : ({image}) -> {pooled}
      %5 = qops.reshape %4 : ({pooled}) -> tensor<?x8xf32>
      %6 = qops.fully_connected %5, %u
          : (tensor<?x8xf32>, tensor<5x8xf32>) -> tensor<?x5xf32> loc("fc")
      return %6 : tensor<?x5xf32>
    }}""")


BATCHES = list(np.random.default_rng(1).normal(size=(8, 16, 3, 8, 8)).astype(np.float32))
SUM = qops.Module("""
func.func @main(%a: tensor<?xf32> loc("a"), %b: tensor<?xf32> loc("b")) -> tensor<?xf32> {
  %0 = qops.add %a, %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32> loc("sum")
  return %0 : tensor<?xf32>
}""")


def error_of(module, quantized):
    wanted, got = (qops.compile(m, **REFERENCE)(BATCHES[0]) for m in (module, quantized))
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize("method", ["minmax", "percentile", "entropy", None])
def test_quantized_network_is_integer_and_close(method):
    module = network()
    before = str(module)
    options = {"calibration": iter(BATCHES), "method": method} if method else {}
    quantized = qops.quantize(module, **options, **REFERENCE)
    text = str(quantized)
    # Without ranges, the FC has its own for its rows.
    assert text.count("qops.quantize") == (1 if method else 2)
    assert not any("xf32>," in line for line in text.splitlines() if "qops.add" in line)
    assert not any(op in text for op in ("dequantize", "requantize", "qops.relu"))
    assert ("qops.dynamic" in text) == (method is None)
    # About one step of 8 bits.
    assert 0 < error_of(module, quantized) < 0.01
    assert str(module) == before


def test_report_finds_the_layer_to_exclude(capsys):
    module = network(outlier=30)
    quantized = qops.quantize(module, BATCHES, report=True, **REFERENCE)
    errors = qops.layer_errors(module, quantized, BATCHES, **REFERENCE)
    names = [error.name for error in errors]
    assert names == ["arg#1", ODD_NAME, "conv2", "add#1", "avg_pool2d#1", "reshape#1", "fc"]
    assert [error.name for error in errors if error.own > 0.05] == ["conv2"]
    assert errors[3].accumulated > 0.05
    assert f"{errors[2].own:.2%}" in capsys.readouterr().out.splitlines()[3]

    mended = qops.quantize(module, BATCHES, exclude=["conv2"], **REFERENCE)
    assert error_of(module, mended) < 0.01 < error_of(module, quantized)


def test_any_name_can_be_excluded():
    assert str(qops.quantize(network(), exclude=ODD_NAME)).count("qops.keep_float") == 1
    with pytest.raises(qops.Error, match=r"cannot exclude 'conv3'.*nearest is 'conv2'"):
        qops.quantize(network(), exclude=["conv3"])


def test_methods_differ_on_outliers():
    values = np.random.default_rng(2).normal(size=200_000).astype(np.float32)
    values[:3] = 50, np.inf, np.nan
    batches = [(values, np.zeros_like(values)), (values[:0], values[:0])]

    def find(**options):
        ranges = qops.calibrate(SUM, batches, **options, **REFERENCE).ranges
        assert ranges["b"] == (0, 0)
        return ranges["a"]

    assert find() == (values[3:].min(), 50)
    assert find(method="percentile", percentile=99) == pytest.approx((-2.58, 2.58), abs=0.05)
    assert find(method="percentile", percentile=100) == find()
    assert 3 < find(method="entropy")[1] < 10


@pytest.mark.parametrize("method", ["minmax", "entropy"])
@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        ([], [], r"'a' \(and 2 more\) is empty in every"),
        ([1, 2], [np.nan, np.nan], r"'b' \(and 1 more\) has only NaNs or infinities"),
        ([1, np.inf], [np.nan, 1], "'sum' has only NaNs or infinities"),
    ],
)
def test_data_without_a_finite_value_is_refused(method, a, b, message):
    batches = [(np.float32([]), np.float32([])), (np.float32(a), np.float32(b))]
    with pytest.raises(qops.Error, match=message):
        qops.calibrate(SUM, batches, method=method, **REFERENCE)
    with pytest.raises(qops.Error, match=message):
        qops.layer_errors(SUM, SUM, batches, **REFERENCE)


@pytest.mark.parametrize("method", ["minmax", "percentile"])
def test_an_input_that_is_always_empty_gets_no_range(method):
    module = qops.Module("""
    func.func @main(%past: tensor<?xf32> loc("past"), %x: tensor<2xf32> loc("x")) -> tensor<?xf32> {
      %y = qops.concat %past, %x axis = 0 : (tensor<?xf32>, tensor<2xf32>) -> tensor<?xf32> loc("y")
      return %y : tensor<?xf32>
    }""")
    batch = np.float32([]), np.float32([-1, 2])
    assert set(qops.calibrate(module, [batch], method=method, **REFERENCE).ranges) == {"x", "y"}


@pytest.mark.slow
@pytest.mark.parametrize("calibrated", [False, True])
def test_a_pretrained_transformer_keeps_its_embeddings(calibrated):
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    module = qops.import_onnx(path, remarks=False)
    ids = np.random.default_rng(0).integers(2000, 12000, (2, 4, 12))
    ids[..., 0], ids[..., -1] = 101, 102
    seen, unseen = ((part, np.ones_like(part), np.zeros_like(part)) for part in ids)
    quantized = qops.quantize(module, [seen] if calibrated else None)
    a, b = (qops.compile(m)(*unseen).mean(axis=1) for m in (module, quantized))
    assert ((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)).min() > 0.995


def test_table_survives_a_file(tmp_path):
    module, path = network(), tmp_path / "table.json"
    table = qops.calibrate(module, BATCHES, method="percentile", **REFERENCE)
    table.save(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert qops.Calibration.load(path) == table
    assert str(qops.quantize(module, path)) == str(qops.quantize(module, table))
    assert [file.name for file in tmp_path.iterdir()] == ["table.json"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not JSON"),
        ("[]", 'has no "version"'),
        ('{"version": 2}', "has version 2, expected 1"),
        ('{"version": true}', "has version true, expected 1"),
        ('{"version": "1"}', 'has version "1", expected 1'),
        ('{"version": 1, "ranges": {"a": [false, true]}}', "the range of 'a' is not"),
        ('{"version": 1}', 'has no "ranges"'),
        ('{"version": 1, "ranges": {"a": [0, NaN]}}', "the range of 'a' is not"),
        ('{"version": 1, "ranges": {"a": "01"}}', "the range of 'a' is not"),
        ('{"version": 1, "ranges": {"a": [0, 1]}}', "no range for 'arg#1'"),
    ],
)
def test_bad_table(tmp_path, text, message):
    (tmp_path / "table.json").write_text(text)
    with pytest.raises(qops.Error, match=message):
        qops.quantize(network(), tmp_path / "table.json")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"calibration": []}, "no calibration batches"),
        ({"calibration": 3}, "expected an iterable of arrays"),
        ({"calibration": [np.zeros((2, 2), np.float32)]}, "rank|dimension"),
        ({"calibration": "absent.json"}, "absent.json: No such file"),
        ({"calibration": BATCHES, "method": "mean"}, "expected one of minmax"),
        ({"calibration": BATCHES, "percentile": 0}, "the percentile is 0"),
        ({"report": True}, "a report needs sample inputs"),
        ({"embedding_bits": 3}, "expected 8, 4 or 2"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(qops.Error, match=message):
        qops.quantize(network(), **options, **REFERENCE)


@pytest.mark.parametrize("bits", [8, 4, 2])
def test_embedding_table(bits):
    table = np.random.default_rng(3).uniform(-1, 1, (10, 16))
    module = qops.Module(f"""
    func.func @main(%i: tensor<?xi64>) -> tensor<?x16xf32> {{
      %t = {constant(table)}
      %0 = qops.gather %t, %i : (tensor<10x16xf32>, tensor<?xi64>) -> tensor<?x16xf32>
      return %0 : tensor<?x16xf32>
    }}""")
    quantized, indices = qops.quantize(module, embedding_bits=bits), np.arange(10)
    assert f"rowwise<{bits}, fused>" in str(quantized)
    rows = qops.compile(quantized, **REFERENCE)(indices)
    np.testing.assert_allclose(rows, table, rtol=0, atol=1.01 / (2**bits - 1))
    (error,) = qops.layer_errors(module, quantized, indices, **REFERENCE)
    assert error.own == pytest.approx(np.linalg.norm(rows - table) / np.linalg.norm(table), 1e-3)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_for_terminals(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    qops.calibrate(network(), BATCHES[:2], **REFERENCE)
    assert ("batch 2 of 2" in stream.getvalue()) if is_terminal else not stream.getvalue()


def transformer():
    """An encoder layer without names, with the few huge channels and tokens of a trained one."""
    random, states = np.random.default_rng(4), "tensor<?x?x32xf32>"
    scores, matrix = "tensor<?x?x?xf32>", "tensor<32x32xf32>"
    offset = np.where(np.arange(32) == 0, 300, 0)
    return qops.Module(f"""
    func.func @main(%x: {states}) -> {states} {{
      %w = {constant(random.normal(0, 0.2, (32, 32)))}
      %b = {constant(random.normal(0, 0.1, 32))}
      %up = {constant(offset)}
      %down = {constant(-offset)}
      %stream = qops.add %x, %up : ({states}, tensor<32xf32>) -> {states}
      %0 = qops.matmul %x, %w : ({states}, {matrix}) -> {states}
      %query = qops.add %b, %0 : (tensor<32xf32>, {states}) -> {states}
      %keys = qops.transpose %x permutation = [0, 2, 1] : ({states}) -> tensor<?x32x?xf32>
      %1 = qops.matmul %query, %keys : ({states}, tensor<?x32x?xf32>) -> {scores}
      %2 = math.tanh %1 : {scores}
      %3 = linalg.softmax dimension(2) ins(%2 : {scores}) outs(%2 : {scores}) -> {scores}
      %4 = qops.matmul %3, %x : ({scores}, {states}) -> {states}
      %5 = qops.add %stream, %4 : ({states}, {states}) -> {states}
      %6 = qops.add %5, %down : ({states}, tensor<32xf32>) -> {states}
      %7 = qops.matmul %6, %w : ({states}, {matrix}) -> {states}
      %8 = qops.add %7, %b : ({states}, tensor<32xf32>) -> {states}
      return %8 : {states}
    }}""")


TOKENS = np.random.default_rng(5).normal(0, 0.3, (3, 6, 32)).astype(np.float32)
TOKENS[2] *= 50


@pytest.mark.parametrize("calibration", [None, [TOKENS]], ids=["dynamic", "calibrated"])
def test_transformer_rounds_only_its_products_with_weights(calibration):
    module = transformer()
    quantized = qops.quantize(module, calibration, **REFERENCE)
    text = str(quantized)
    assert text.count("qops.quantize") == text.count("qops.fully_connected") == 2
    assert text.count("qops.matmul") == 2
    # A calibrated range serves only before the softmax.
    assert ("!quant.uniform<u8" in text) == bool(calibration)
    assert "axis = 0" in next(line for line in text.splitlines()[::-1] if "qops.quantize" in line)
    wanted, got = (qops.compile(m, **REFERENCE)(TOKENS) for m in (module, quantized))
    # Neither the huge channel nor the huge tokens cost the small tokens their precision.
    noise, signal = (np.linalg.norm(states[:2], axis=2) for states in (got - wanted, wanted))
    assert (noise < (0.1 if calibration else 0.02) * signal).all()

    errors = qops.layer_errors(module, quantized, [TOKENS], **REFERENCE)
    # Each layer has the name of the add that became its bias.
    assert [error.name for error in errors if error.own] == ["add#2", "add#5"]
    assert all(error.own < 0.02 for error in errors)
    assert errors[-1].accumulated == pytest.approx(
        np.linalg.norm(got - wanted) / np.linalg.norm(wanted), 1e-3
    )


@pytest.mark.parametrize("compiled", ["host", "cuda-sim"])
def test_result_does_not_depend_on_the_batch(compiled):
    function = qops.compile(qops.quantize(transformer()), compiled)
    np.testing.assert_array_equal(function(TOKENS)[:1], function(TOKENS[:1]))


@pytest.mark.parametrize(
    ("shown", "shape", "weights", "result"),
    [
        ("?x8", (5, 8), (8, 4), "?x4"),
        ("2x3x8", (2, 3, 8), (8, 4), "2x3x4"),
        ("?x3x8", (2, 3, 8), (8,), "?x3"),
        ("?x?x?", (2, 3, 8), (8, 4), "2x?x?"),
        ("?x?x8", (2, 0, 8), (8, 4), "?x?x4"),
        ("?x0x8", (2, 0, 8), (8, 4), "?x0x4"),
        ("?x2x1x8", (3, 2, 1, 8), (2, 8, 4), "?x2x1x4"),
        ("1x?x8", (1, 3, 8), (2, 8, 4), "2x?x4"),
    ],
)
def test_each_row_keeps_its_precision(shown, shape, weights, result):
    random = np.random.default_rng(6)
    w = random.uniform(0.5, 1, weights)
    x = random.uniform(0.5, 1, shape)
    # Beside weights with a batch, only the input's own batch has scales.
    rows = (shape[0], 1, 1) if len(shape) > len(weights) > 2 else shape[:-1]
    x = np.float32(x * 10.0 ** random.integers(-5, 5, (*rows, 1)))
    types = f"tensor<{shown}xf32>", f"tensor<{'x'.join(map(str, weights))}xf32>"
    module = qops.Module(f"""
    func.func @main(%x: {types[0]}) -> tensor<{result}xf32> {{
      %w = {constant(w)}
      %y = qops.matmul %x, %w : ({", ".join(types)}) -> tensor<{result}xf32>
      return %y : tensor<{result}xf32>
    }}""")
    quantized = qops.quantize(module)
    assert "!qops.dynamic<u8, axis" in str(quantized)
    got = qops.compile(quantized)(x)
    np.testing.assert_allclose(got, x @ w, rtol=0.01)
    np.testing.assert_array_equal(got, qops.compile(quantized, **REFERENCE)(x))
