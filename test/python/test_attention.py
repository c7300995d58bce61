"""Attention has the bits of the reference everywhere, and those are near the textbook's."""

import re
import subprocess
from functools import cache

import numpy as np
import pytest
from attentions import DECODER, ENCODER, EVERYTHING, LOWEST, OTHERS, Attention
from programs import lower_to_vector
from random_configurations import Configuration
from random_outcomes import assert_same

import qops

slow = pytest.mark.slow
#: `linalg` is the host, on what `--qops-lower-to-linalg` gives.
MACHINES = ["host", "cuda-sim", "linalg", "avx2", "x86-64"]
CASES = {"decoder": DECODER, "everything": EVERYTHING, "encoder": ENCODER, **OTHERS}


def quick_on(*machines):
    return [pytest.param(name, marks=() if name in machines else slow) for name in MACHINES]


def get_text(a):
    program, y = a.build(a.draw())
    return program.text(y)


@cache
def compile_for(a, machine):
    text = get_text(a)
    if machine == "linalg":
        command = ["qops-opt", "--qops-lower-to-linalg"]
        text = subprocess.check_output(command, input=text, text=True)
        assert not re.search(r"= (qops|qkernel)\.", text)
        machine = "host"
    try:
        return qops.compile(text, target=machine, threads=2)
    except qops.Error as error:
        if "this machine cannot run" in str(error):
            pytest.skip(str(error))
        raise


def run(a, machine, arrays):
    return compile_for(a, machine)(*a.arrange(arrays))


def check(a, machine, arrays):
    y = run(a, machine, arrays)
    assert_same([y], [run(a, "reference", arrays)])
    return y


def check_both_kernels(a, machine):
    for queries in (a.queries, 2) if a.symbolic else (a.queries,):
        check(a, machine, a.draw(queries=queries))


@pytest.mark.parametrize("name", CASES)
def test_the_reference_is_near_the_textbook(name):
    a = CASES[name]
    arrays, error = a.draw(), {"f32": 0, "f16": 2**-11, "bf16": 2**-8}[a.types[3]]
    exact = a.compute_exactly(arrays)
    np.testing.assert_allclose(run(a, "reference", arrays), exact, rtol=error, atol=2e-6)


@pytest.mark.parametrize("machine", quick_on("host", "cuda-sim", "linalg"))
def test_every_option(machine):
    check_both_kernels(EVERYTHING, machine)


@pytest.mark.parametrize("machine", quick_on("host"))
def test_an_encoder(machine):
    check_both_kernels(ENCODER, machine)


@slow
@pytest.mark.parametrize("machine", ["host", "cuda-sim", "linalg"])
@pytest.mark.parametrize("name", OTHERS)
def test_other_shapes(name, machine):
    check_both_kernels(OTHERS[name], machine)


@pytest.mark.parametrize("machine", ["host", "cuda-sim", "avx2"])
@pytest.mark.parametrize(
    ("batch", "queries", "keys"),
    [
        (1, 1, 1),
        (1, 1, 64),
        (3, 1, 65),
        (1, 8, 128),
        (1, 70, 70),
        (1, 40, 9),
        (1, 20, 0),
        (1, 1, 0),
        (1, 0, 5),
        (0, 1, 5),
    ],
)
def test_sizes(batch, queries, keys, machine):
    check(DECODER, machine, DECODER.draw(batch=batch, queries=queries, keys=keys))


@pytest.mark.parametrize("machine", ["host", "cuda-sim"])
def test_a_token_has_the_same_bits_alone_and_in_a_prompt(machine):
    arrays = DECODER.draw(queries=131, keys=131)
    prompt = run(DECODER, machine, arrays)
    for i in (0, 1, 63, 64, 130):
        step = {name: array[1:, :, : i + 1] for name, array in arrays.items()}
        step["queries"] = step["queries"][:, :, i:]
        assert_same([run(DECODER, machine, step)], [prompt[1:, i : i + 1]])


@pytest.mark.parametrize("machine", ["host", "cuda-sim", "avx2"])
@pytest.mark.parametrize("queries", [2, 40])
@pytest.mark.parametrize("garbage", [np.nan, np.inf])
def test_later_tokens_change_nothing_even_if_not_finite(garbage, queries, machine):
    arrays = DECODER.draw(queries=queries)
    clean = run(DECODER, machine, arrays)
    arrays["keys"][0, :, -1] = arrays["values"][:, :, -1, 3] = garbage
    spoiled = check(DECODER, machine, arrays)
    assert_same([spoiled[:, :-1]], [clean[:, :-1]])
    assert not np.isfinite(spoiled[:, -1, :, 3]).any()


@pytest.mark.parametrize("machine", quick_on("host", "cuda-sim"))
@pytest.mark.parametrize("queries", [1, 9])
def test_extreme_masks_and_sinks(queries, machine):
    arrays = EVERYTHING.draw(queries=queries)
    mask = arrays["mask"]
    mask[:, 0] = LOWEST
    mask[:, 1, :, :128] = LOWEST
    mask[:, 2] = -np.inf
    mask[0, 3, 0, 100], mask[1, 3, :, 0] = np.nan, np.inf
    arrays["sinks"][[0, 4, 5]] = -np.inf, np.inf, 200
    arrays["values"][:, 0, 60, 0] = np.nan
    arrays["key_scales"][1, :, 67:] = arrays["values"][1, :, 67:] = np.nan
    y = check(EVERYTHING, machine, arrays)
    assert not y[:, :, 2].any()
    assert np.isfinite(y[0, :, 1]).all()
    assert np.isnan(y[0, 0, 3]).all()


@pytest.mark.parametrize("machine", ["reference", "host", "cuda-sim"])
@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("lengths", lambda x: x + 1, "length 151 is outside 0 to the 150 keys"),
        ("lengths", lambda x: x - 68, "length -1 is outside"),
        ("offsets", lambda x: x[:1], "offsets .*dimension"),
        ("values", lambda x: x[:, :, 1:], "values .*dimension"),
        ("key_scales", lambda x: x[:, :, 1:], "key_scales .*dimension"),
        ("mask", lambda x: x[:, :, :1], "mask .*dimension"),
    ],
)
def test_bad_data(name, spoil, message, machine):
    arrays = EVERYTHING.draw()
    arrays[name] = spoil(arrays[name])
    with pytest.raises(qops.Error, match=rf":\d+:\d+: 'qops.attention' op {message}"):
        run(EVERYTHING, machine, arrays)


PREFIX = """
!q = tensor<1x4x?x8xf32>
!k = tensor<1x2x?x8xf32>
func.func @main(%q: !q, %cache: tensor<1x4x?x12xf32>, %length: index) -> !q {
  %k = tensor.extract_slice %cache[0, 0, 0, 0] [1, 2, %length, 8] [1, 1, 1, 1]
      : tensor<1x4x?x12xf32> to !k
  %v = tensor.extract_slice %cache[0, 2, 1, 3] [1, 2, %length, 8] [1, 1, 1, 1]
      : tensor<1x4x?x12xf32> to !k
  %y = qops.attention %q, %k, %v scale = 0.5 causal : (!q, !k, !k) -> !q
  return %y : !q
}"""


def test_slices_are_not_copied():
    allocations = re.findall(r"memref\.alloc\(.*", lower_to_vector(PREFIX, "avx2"))
    assert len(allocations) == 2, "only the result and the partial sums"


@pytest.mark.parametrize("machine", ["host", "cuda-sim"])
def test_slices(machine):
    arrays = Attention(batch=1, heads=4, key_heads=4, queries=30, depth=8, width=12).draw()
    compiled, reference = (qops.compile(PREFIX, target=name) for name in (machine, "reference"))
    for queries in (1, 30):
        inputs = arrays["queries"][:, :, :queries], arrays["values"], 99
        assert_same([compiled(*inputs)], [reference(*inputs)])


@pytest.mark.parametrize(
    "target", ["avx2", pytest.param("avx512", marks=slow), pytest.param("cuda-sim", marks=slow)]
)
def test_every_stage_can_be_resumed_and_no_access_strays(target, monkeypatch):
    monkeypatch.setenv("QOPS_CHECK_STAGES", "1")
    configuration = Configuration(target, threads=3, guard="" if target == "cuda-sim" else "end")
    draws = [EVERYTHING.draw(queries=queries, offsets=(149, 60)) for queries in (1, 21)]
    calls = configuration.run(get_text(EVERYTHING), map(EVERYTHING.arrange, draws))
    for arrays, outcomes in zip(draws, calls, strict=True):
        for outcome in outcomes:
            assert_same(outcome, [run(EVERYTHING, "reference", arrays)])


@pytest.mark.parametrize(
    ("target", "pipeline"),
    [("avx2", "qops-to-cpu-kernels{target=avx2}"), ("cuda-sim", "qops-to-gpu-kernels")],
)
def test_an_edited_schedule_is_refused_or_right(target, pipeline):
    kernels, arrays = str(qops.Module(get_text(DECODER)).run_passes(pipeline)), DECODER.draw()

    def run_with(fields):
        edited, count = re.subn(r"rows = [^>]*few = \d+", fields, kernels)
        assert count == 1
        return Configuration(target).run(edited, [DECODER.arrange(arrays)])[0][0]

    assert_same(run_with("rows = 8, few = 1000"), [run(DECODER, "reference", arrays)])
    for fields in "rows = 7, few = 1", "rows = 8, few = -1", "rows = 8, columns = 99, few = 1":
        with pytest.raises(qops.Error, match=r":\d+:\d+: .*cannot take its schedule"):
            run_with(fields)
