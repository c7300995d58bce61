"""RNN, GRU and LSTM, against ONNX Runtime."""

import re

import numpy as np
import pytest
from onnx_models import check, needs_recent_peer

import qops

f32, i32 = np.float32, np.int32
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4, "DynamicQuantizeLSTM": 4}
DEPTH, SIZE = 5, 19


def build(m, op, *, full=False, symbolic=(0, 1), codes=np.int8, per_channel=False, **attributes):
    """The outputs, and the inputs of each call. `full` adds all optional inputs."""
    count, width = 1 + (attributes.get("direction") == "bidirectional"), GATES[op] * SIZE
    states = 2 if "LSTM" in op else 1

    def feed(steps, batch):
        lengths = i32([steps, 0, 1, steps - 1][:batch])
        others = [lengths, *(m.floats(count, batch, SIZE) for _ in range(states))]
        return [m.floats(steps, batch, DEPTH), *(others if full else [])]

    feeds = [feed(6, 4), feed(1, 1), feed(3, 2)] if symbolic else [feed(6, 4)]
    x = m.input(feeds[0][0], symbolic)
    optional = [m.input(a, symbolic and [a.ndim // 2]) for a in feeds[0][1:]] or [""] * (1 + states)
    if "LSTM" in op:
        optional.append(m.floats(count, 3 * SIZE) if full else "")
    if op == "DynamicQuantizeLSTM":
        # With 7 bits, ONNX Runtime's sums cannot saturate.
        weights = [m.codes(codes, count, depth, width) // 2 for depth in (DEPTH, SIZE)]
        shape = (count, width) if per_channel else (count,)
        for _ in weights:
            optional.append(m.rng.uniform(0.004, 0.008, shape).astype(f32))
            optional.append(np.full(shape, 64 if codes == np.uint8 else 0, codes))
        attributes["domain"] = "com.microsoft"
    else:
        weights = [m.floats(count, width, depth) / 4 for depth in (DEPTH, SIZE)]
    inputs = x, *weights, m.floats(count, 2 * width), *optional
    return m.node(op, *inputs, hidden_size=SIZE, outputs=1 + states, **attributes), feeds


CASES = [
    ("LSTM", {"direction": "bidirectional", "full": True}),
    ("GRU", {"linear_before_reset": 1}),
    ("DynamicQuantizeLSTM", {"direction": "reverse"}),
    ("LSTM", {"symbolic": ()}),
    ("LSTM", {"input_forget": 1, "clip": 0.7}),
    ("LSTM", {"activations": ["HardSigmoid", "Softsign", "Relu"], "activation_alpha": [0.3]}),
    ("GRU", {"direction": "bidirectional", "full": True}),
    ("GRU", {"direction": "reverse", "linear_before_reset": 1, "full": True, "symbolic": ()}),
    ("RNN", {"direction": "bidirectional", "full": True, "activations": ["Tanh", "Relu"]}),
    ("DynamicQuantizeLSTM", {"direction": "bidirectional", "per_channel": True}),
    ("DynamicQuantizeLSTM", {"codes": np.uint8, "symbolic": ()}),
    ("DynamicQuantizeLSTM", {"full": True}),
]


def compare(m, op, options, target):
    if op == "RNN":
        needs_recent_peer("gives other results for this RNN than later versions")
    outputs, feeds = build(m, op, **options)
    # The last bit of a hidden state may decide its code.
    tolerance = 1e-2 if op == "DynamicQuantizeLSTM" else 2e-5
    check(m, *outputs, atol=tolerance, target=target, feeds=feeds)


@pytest.mark.parametrize(("op", "options"), CASES)
def test_reference(m, op, options):
    compare(m, op, options, "reference")


@pytest.mark.parametrize("target", ["host", "cuda-sim"])
@pytest.mark.parametrize(
    ("op", "options"),
    CASES[1:3] + [pytest.param(*x, marks=pytest.mark.slow) for x in (CASES[0], CASES[7], CASES[9])],
)
def test_compiled(m, op, options, target):
    compare(m, op, options, target)


@pytest.mark.parametrize(
    "stage",
    ["qops-to-cpu-kernels,qops-cpu-pack-operands", "qops-to-gpu-kernels,qops-gpu-pack-operands"],
)
def test_weights_that_are_inputs_are_packed_before_the_loop(m, stage):
    x, w, r = m.input(m.floats(6, 2, DEPTH), [0]), m.floats(1, SIZE, DEPTH), m.floats(1, SIZE, SIZE)
    y = m.node("RNN", x, w, m.input(r / 4), hidden_size=SIZE)
    check(m, y, atol=2e-5, target="host" if "cpu" in stage else "cuda-sim")
    text = str(qops.import_onnx(m.proto(y)).run_passes(stage))
    body = text.rpartition("scf.for")[2]
    weights = re.search(r"weights <f32> .*?(%\w+)", body)[1]
    assert f"{weights} =" not in body


def test_every_number_of_leftover_rows(m):
    (y, *_), _ = build(m, "RNN")
    check(m, y, atol=2e-5, target="host", feeds=[[m.floats(2, n, DEPTH)] for n in range(1, 18)])


def test_length_beyond_the_input(m):
    outputs, (feed, *_) = build(m, "GRU", full=True)
    function = qops.compile(qops.import_onnx(m.proto(*outputs)), "reference")
    feed[1][2] = 7
    with pytest.raises(qops.Error, match="has the length 7"):
        function(*feed)
