"""What the importer does with names, files and models that it cannot take."""

import re
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from onnx_models import Model

import qops
from qops.onnx.cli import main
from qops.onnx.graph import translate

f32 = np.float32


@pytest.fixture
def model_file(m, tmp_path):
    y = m.node("MatMul", m.input(m.floats(2, 30)), m.floats(30, 20), name="layer/1")
    onnx.save(m.proto(y), tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def refusals(model):
    with pytest.raises(qops.Error) as error:
        qops.import_onnx(model)
    return [line.strip() for line in str(error.value).splitlines()[1:]]


def test_names_are_locations_and_weights_are_resources(model_file):
    text = str(qops.Module(str(qops.import_onnx(model_file))))
    assert 'loc("layer/1")' in text
    assert "dense_resource<" in text
    assert "dense<" not in text


def test_any_name_stays_text(m):
    x = m.input(m.floats(3))
    m.initializers += [onnx.numpy_helper.from_array(m.floats(3), name) for name in ('1">', "1é>")]
    y = m.node("Add", m.node("Add", x, '1">', name='a")\n}\\ é'), "1é>")
    text = str(qops.import_onnx(m.proto(y)))
    assert r'loc("a\22)\0A}\\ \C3\A9")' in text
    np.testing.assert_array_equal(
        qops.compile(text, target="reference")(m.feeds[x]), *m.expected(y)
    )


def test_any_name_stays_text_in_a_check(m):
    x, y = m.input(m.floats(3), symbolic=[0]), m.input(m.floats(4), symbolic=[0])
    name = "%0 loc(*) dense_resource<x>"
    function = qops.compile(qops.import_onnx(m.proto(m.node("Mul", x, y, name=name))))
    with pytest.raises(qops.Error, match=re.escape(name)):
        function(*m.feeds.values())


def test_run_time_error_names_the_node(m):
    x, y = m.input(m.floats(3), symbolic=[0]), m.input(m.floats(4), symbolic=[0])
    function = qops.compile(qops.import_onnx(m.proto(m.node("Add", x, y, name="residual"))))
    with pytest.raises(qops.Error, match=r"residual.*dimension"):
        function(*m.feeds.values())


def test_every_unsupported_node_is_listed(m):
    y = m.node("Det", m.input(m.floats(2, 2, 3, 3)), name="volume")
    y = m.node("Pad", m.node("Relu", y), np.ones(4, int), name="border", mode="mirror")
    y = m.node("Relu", m.node("Mystery", y, name="custom", domain="org.example"))
    assert refusals(m.proto(m.node("Unique", y))) == [
        "node 'volume' (Det): this op is not supported",
        "node 'border' (Pad): mode is 'mirror', expected constant, edge, reflect, wrap",
        "node 'custom' (org.example.Mystery): this op is not supported",
        "node 't5' (Unique): this op is not supported",
    ]


def test_errors_of_one_cause_are_counted(m):
    x = m.input(m.floats(2, 3))
    outputs = [m.node("Det", x) for _ in range(211)]
    outputs += [m.node("Add", x, np.ones(3, dtype)) for dtype in ("f2", "f8", "f2")]
    assert refusals(m.proto(*outputs)) == [
        "node 't0' (Det): this op is not supported (the first of 211 such nodes)",
        "node 't211' (Add): input 'c0' is float16, expected float32 (the first of 2 such nodes)",
        "node 't212' (Add): input 'c1' is float64, expected float32",
    ]


def test_remarks_of_one_cause_are_counted(m, capfd):
    raw = m.input(m.floats(4, 4))
    operands = [raw] * 3 + [m.qdq(raw, 0.03, np.uint8(128))] * 2
    qops.import_onnx(m.proto(*(m.node("MatMul", x, m.floats(4, 4)) for x in operands)))
    assert capfd.readouterr().err.replace("remark: 'qops.matmul' op stays float: ", "") == (
        "t2: the model quantizes neither of its operands (the first of 3 such ops)\n"
        "t5: its weight tensor does not come from a dequantize (the first of 2 such ops)\n"
    )


def test_run_time_error_gives_the_sizes(m):
    function = qops.compile(
        qops.import_onnx(m.proto(m.node("Add", m.symbolic("a"), m.symbolic("b"))))
    )
    with pytest.raises(qops.Error, match="dimension 0 is 37 in one operand and 41 in the other"):
        function(m.floats(37), m.floats(41))


@pytest.mark.parametrize("failure", [MemoryError(), DecodeError("Error parsing message")], ids=repr)
def test_lack_of_memory_is_not_blamed_on_the_model(model_file, monkeypatch, failure):
    monkeypatch.setattr(onnx, "load_model_from_string", Mock(side_effect=failure))
    monkeypatch.setattr(np, "empty", Mock(side_effect=MemoryError))
    with pytest.raises(qops.Error, match=r"^out of memory"):
        qops.import_onnx(model_file)


def test_what_no_output_needs_may_be_unsupported(m):
    x = m.input(m.floats(1, 1, 4))
    y, mask = m.node("Dropout", x, outputs=2)
    y, _ = m.node("MaxPool", y, kernel_shape=[2], outputs=2)
    m.node("Add", m.node("Det", x), m.node("Cast", mask, to=1))
    m.node("Mystery", m.floats(3), np.float16(1), domain="org.example")
    m.constant(m.floats(3))
    m.initializers[0].raw_data = m.initializers[2].raw_data = bytes(5)
    # Old models list each initializer as an input too.
    m.inputs.append(onnx.helper.make_tensor_value_info("c2", 1, [3]))
    function = qops.compile(qops.import_onnx(m.proto(y)), target="reference")
    assert function(f32([[[1, 5, 2, 3]]])).tolist() == [[[5, 5, 3]]]


@pytest.mark.parametrize(("name", "convs"), [("squeezenet", 26), ("vgg19", 16)])
def test_model_zoo_with_unused_masks(name, convs):
    path = Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx"
    assert str(qops.import_onnx(path)).count("qops.conv2d") == convs


@pytest.mark.parametrize("type", ["INT4", "UINT4", "FLOAT8E4M3FN"])
def test_narrow_types_are_never_read_as_others(m, type):
    code = getattr(onnx.TensorProto, type)
    m.initializers.append(onnx.helper.make_tensor("w", code, [2], [1, 2]))
    m.inputs.append(onnx.helper.make_tensor_value_info("x", code, [2]))
    lines = refusals(m.proto(m.node("Add", m.input(m.floats(2)), "w"), "x"))
    # An input of 4-bit integers is taken, with a byte for each.
    assert [type.lower()[:6] in line.lower() for line in lines] == [True] * (
        1 if "INT4" in type else 2
    )
    del m.inputs[:], m.nodes[:]
    folded = qops.import_onnx(m.proto(m.node("Cast", "w", to=1)))
    assert qops.compile(folded, target="reference")().tolist() == [1, 2]


def test_text_grows_linearly_with_a_chain_of_concats():
    def count_lines(count):
        m = Model()
        y = m.symbolic("n")
        for number in range(count):
            y = m.node("Neg", m.node("Concat", m.symbolic(f"n{number}"), y, axis=0))
        return translate(m.proto(y), None, {}).text.count("\n")

    assert count_lines(400) < 4.4 * count_lines(100)


W = np.ones((4, 3, 3, 3), f32)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "reason"),
    [
        ("Conv", [], {}, "input size 1"),
        ("Conv", [W[0]], {}, "has rank 3, expected 4"),
        ("Conv", [W[:, :2]], {}, "do not fit the channels"),
        ("Conv", [W], {"group": 0}, "in 0 groups"),
        ("Conv", [W], {"strides": [0, 1]}, "strides is [0, 1]"),
        ("Conv", [W], {"strides": 2}, "strides"),
        ("Conv", [W], {"kernel_shape": [2, 2]}, "kernel_shape is [2, 2]"),
        ("Conv", [W], {"dilations": [1, 3]}, "a window of 7 does not fit in 5"),
        ("Conv", [W], {"auto_pad": "SAME"}, "auto_pad 'SAME' is unknown"),
        ("Conv", [W], {"auto_pad": "VALID", "pads": [1] * 4}, "both pads and auto_pad"),
        ("ConvTranspose", [W[:3]], {"output_padding": [1, 0]}, "expected less than the strides"),
        ("ConvTranspose", [W[:3]], {"strides": [2**20] * 2}, "too large"),
        ("ConvTranspose", [W[:3]], {"group": 2}, "cannot be split into 2 groups"),
        ("DepthToSpace", [], {"blocksize": 2}, "dimension 1 is 3, expected a multiple of 4"),
        ("Resize", [], {}, "expected either scales or sizes"),
        ("Resize", ["", f32([2, 2])], {}, "scales has 2 values, expected 4"),
        ("Conv", [W.astype(np.float16)], {}, "is float16, expected float32"),
        ("Conv", [W, np.ones(5, f32)], {}, "the bias has a dimension of 5, expected 4"),
        ("MaxPool", [], {"kernel_shape": [2]}, "the kernel is [2]"),
        ("MaxPool", [], {"kernel_shape": [2, 2], "pads": [2] * 4}, "less than the window"),
        ("MatMul", [W], {}, "rows of 5 by columns of 3"),
        ("Add", [W], {}, "do not broadcast"),
        ("Add", ["nowhere"], {}, "'nowhere' is used before"),
        ("Relu", [], {"slope": 1.0}, "slope"),
        ("Concat", [W], {"axis": 0}, "differ in dimension 3"),
        ("Flatten", [], {"axis": 5}, "axis 5 is out of range"),
        ("Transpose", [], {"perm": [0, 0, 1, 2]}, "perm is"),
        ("Reshape", [np.array([-1, -1])], {}, "cannot be reshaped"),
        ("Reshape", [np.array([0, 0, -1, 0, 0])], {}, "a 0 for dimension 4"),
        ("Reshape", [np.array([0, -2])], {}, "cannot be reshaped"),
        ("QuantizeLinear", [f32("inf")], {}, "scale inf is not finite"),
        ("QuantizeLinear", [f32("nan")], {}, "scale nan is not finite"),
        ("QuantizeLinear", [np.ones(2, f32)], {}, "2 scales or zero points, expected 3"),
        ("QuantizeLinear", [f32(1), np.int32(0)], {}, "is int32, expected int8 or uint8"),
        ("QuantizeLinear", [W], {"block_size": -2}, "block_size is -2"),
        ("QuantizeLinear", ["x0"], {}, "expected scalars or equal vectors"),
        ("Clip", [W], {}, "expected one value"),
        ("Mul", [np.ones(5, int)], {}, "is int64, expected float32"),
        ("Cast", [], {"to": 11}, "the result is float64"),
        ("Gather", [np.array([3])], {"axis": 1}, "index 3 is outside dimension 1, of size 3"),
        ("Slice", [[0], [1], [0], [0]], {}, "a step other than 0"),
        ("Slice", [[0, 0], [1, 1], [0, -4]], {}, "name a dimension twice"),
        ("Split", [[2]], {"axis": 1}, "do not add up"),
        ("Squeeze", [], {}, "has no axes"),
        ("Squeeze", [[1]], {}, "dimension 1 is 3, expected 1"),
        ("Unsqueeze", [[6]], {}, "axis 6 is out of range"),
        ("Expand", [[-2, 1, 1, 1]], {}, "a dimension is negative"),
        ("Expand", [[2**60, 1, 1, 1]], {}, "too large"),
        ("Pad", [[1, 1]], {}, "expected 8 numbers"),
        ("Pad", [[0, -4, 0, 0, 0, 0, 0, 0]], {}, "cuts off more"),
        ("LayerNormalization", [np.ones((2, 1, 1, 5), f32)], {}, "does not fit [1, 3, ?, 5]"),
        ("Gelu", [], {"approximate": "fast"}, "'fast' is unknown"),
    ],
)
def test_bad_node_is_refused_by_name(m, op, inputs, attributes, reason):
    x = m.input(m.floats(1, 3, 5, 5), symbolic=[2])
    (refusal,) = refusals(m.proto(m.node(op, x, *inputs, name="bad", **attributes)))
    assert refusal.startswith(f"node 'bad' ({op}): ")
    assert reason in refusal


def test_model_that_crashes_onnx_own_inference(m):
    y = m.node("Conv", m.input(m.floats(1, 5, 5)), m.floats(2, 1, 3, 3), name="conv")
    (refusal,) = refusals(m.proto(m.node("Relu", y)))
    assert refusal.startswith("node 'conv' (Conv): ")


def test_input_that_is_too_large_is_refused_by_name(m):
    model = m.proto(m.node("Flatten", m.input(m.floats(1, 2, 3))))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 2**62
    assert refusals(model) == [f"input 'x0': shape [1, {2**62}, 3] is too large"]


def test_bad_tensors_are_refused_by_name(m):
    y = m.node("Add", m.input(np.ones(3)), m.floats(3))
    m.initializers[0].raw_data = bytes(8)
    subjects = [refusal.partition(":")[0] for refusal in refusals(m.proto(y, "lost"))]
    assert subjects == ["initializer 'c0'", "input 'x0'", "output 'lost'"]


@pytest.mark.parametrize("opset", [6, 1000])
def test_unknown_opset(opset):
    m = Model(opset)
    with pytest.raises(qops.Error, match=f"opset {opset}"):
        qops.import_onnx(m.proto(m.node("Relu", m.input(m.floats(3)))))


def test_unchecked_domain_is_refused_by_name(m):
    x, params = m.input(m.codes(np.uint8, 4)), [f32(1), np.uint8(0)]
    bad = [
        m.node("QLinearAdd", x, *params, domain="com.microsoft"),
        m.node("QLinearLeakyRelu", x, *params, *params, alpha="x", domain="com.microsoft"),
        m.node("QLinearSigmoid", x, *params, *params, beta=1, domain="com.microsoft"),
    ]
    assert [refusal.partition(": ")[2] for refusal in refusals(m.proto(*bad))] == [
        "input 3 is missing",
        "attribute 'alpha' has the wrong type",
        "attribute 'beta' is not supported",
    ]


def test_rank_from_data_is_refused(m):
    y = m.node("Reshape", m.input(m.floats(6)), m.input(np.array([2, 3]), symbolic=[0]))
    assert "input 'x1' depends on data and has shape [?]" in refusals(m.proto(y))[0]


def test_sizes_can_be_fixed(m, tmp_path, capsys):
    model = m.proto(m.node("Relu", m.input(m.floats(2, 3), symbolic=[0, 1])))
    assert "-> tensor<?x7xf32>" in str(qops.import_onnx(model, sizes={"n1": np.int64(7)}))
    for sizes, message in [({"n": 1}, "they have 'n0', 'n1'"), ({"n0": -1}, "expected an integer")]:
        with pytest.raises(qops.Error, match=message):
            qops.import_onnx(model, sizes=sizes)

    onnx.save(model, path := str(tmp_path / "model.onnx"))
    assert main([path, "--size", "n0=4", "--size", "n1=5"]) == 0
    assert "-> tensor<4x5xf32>" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="1"):
        main([path, "--size", "n0"])
    assert "expected NAME=NUMBER" in capsys.readouterr().err


def test_shared_weights_are_stored_once(m):
    w, x = m.constant(m.codes(np.int8, 4, 4)), m.input(m.codes(np.uint8, 2, 4))
    products = [m.node("MatMulInteger", x, w, np.uint8(0), np.int8(z)) for z in (0, 1)]
    assert str(qops.import_onnx(m.proto(*products))).count('"0x') == 1


def move_data(model_file, **entries):
    """Puts the weights in a file `data` in a new folder, and points the model at `entries`."""
    path = model_file.parent / "folder" / "model.onnx"
    path.parent.mkdir()
    onnx.save(onnx.load(model_file), path, save_as_external_data=True, location="data")
    model = onnx.load(path, load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = str(entries.get(entry.key, entry.value))
    path.write_bytes(model.SerializeToString())
    return path


def test_external_data(model_file):
    path = move_data(model_file)
    assert str(qops.import_onnx(path)) == str(qops.import_onnx(model_file))
    assert "not loaded" in refusals(onnx.load(path, load_external_data=False))[0]


def test_external_data_of_a_constant_node(m, tmp_path):
    y = m.node("Constant", value=onnx.numpy_helper.from_array(m.floats(400), "c"))
    path = tmp_path / "model.onnx"
    onnx.save(m.proto(y), path, save_as_external_data=True, location="data", convert_attribute=True)
    assert (tmp_path / "data").exists()
    np.testing.assert_array_equal(qops.compile(path, target="reference")(), *m.expected(y))


def test_external_data_in_a_download_cache(model_file):
    blobs, snapshot = move_data(model_file).parent, model_file.parent / "snapshot"
    snapshot.mkdir()
    for name in ("model.onnx", "data"):
        (snapshot / name).symlink_to(blobs / name)
    assert str(qops.import_onnx(snapshot / "model.onnx")) == str(qops.import_onnx(model_file))


@pytest.mark.parametrize(
    ("entries", "reason"),
    [
        ({"location": "gone"}, "'gone' is missing"),
        ({"location": "."}, "'.' is missing"),
        ({"offset": 8}, "'data' is short: it has 2400 bytes, expected 2408"),
        ({"length": 8}, "'data', of 8 bytes, does not match"),
        ({"offset": -1}, "'data' cannot be read"),
        ({"length": "all"}, "'data' cannot be read"),
        ({"location": "../model.onnx"}, "'../model.onnx' is outside the model's folder"),
        ({"location": "link"}, "'link' is outside the model's folder"),
    ],
)
def test_bad_external_data_is_refused_by_name(model_file, entries, reason):
    path = move_data(model_file, **entries)
    (path.parent / "link").symlink_to(model_file)
    (refusal,) = refusals(path)
    assert refusal.startswith(f"initializer 'c0': its external data {reason}")


def test_external_data_at_an_absolute_path(model_file):
    assert "outside" in refusals(move_data(model_file, location=model_file))[0]


def test_command_line(m, model_file, capsys):
    output = model_file.with_suffix(".mlir")
    assert main([str(model_file), "-o", str(output)]) == 0
    assert main([str(model_file)]) == 0
    assert capsys.readouterr().out == output.read_text()
    for path in (model_file, output):
        np.testing.assert_allclose(qops.compile(path)(m.feeds["x0"]), *m.expected("t0"), atol=1e-5)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "cannot read"), (b"not a model", "is not an ONNX model"), (b"", "no opset")],
)
def test_command_line_refuses_a_bad_file(tmp_path, capsys, content, message):
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    with pytest.raises(SystemExit, match="1"):
        main([str(tmp_path / "bad.onnx"), "-o", str(tmp_path / "out.mlir")])
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out.mlir").exists()


def test_command_line_refuses_a_bad_output(model_file, capsys):
    with pytest.raises(SystemExit, match="1"):
        main([str(model_file), "-o", str(model_file.parent / "missing" / "out.mlir")])
    assert "cannot be written" in capsys.readouterr().err


def test_docs_list_the_supported_ops(capsys):
    main(["--list-ops"])
    assert (
        f"\n\n{capsys.readouterr().out}\n"
        in (Path(__file__).parents[2] / "docs/reference/onnx.md").read_text()
    )
