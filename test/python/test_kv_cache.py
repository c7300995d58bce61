"""Caches: appended to in place, and never changed under an array that is still held."""

import ctypes
import functools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import qops

TARGETS = ["reference", "host", "cuda-sim"]
WITH_SLOW_CUDA = [*TARGETS[:2], pytest.param("cuda-sim", marks=pytest.mark.slow)]

# The gather comes after the append, so that a call can fail with its rows written.
JOIN = """
!c = tensor<?x2x?x4xf32>
func.func @main(%past: !c, %new: !c, %ids: tensor<1xi64>) -> (!c, !c, tensor<1xf32>) {
  %present = qops.append %past, %new axis = 2 : (!c, !c) -> !c loc("layer")
  %twice = arith.addf %present, %present : !c
  %table = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %picked = qops.gather %table, %ids : (tensor<2xf32>, tensor<1xi64>) -> tensor<1xf32>
  return %present, %twice, %picked : !c, !c, tensor<1xf32>
}"""

PADDED = """
!c = tensor<?x2x?x20xf16>
func.func @main(%past: !c, %new: !c, %at: tensor<?xi32>, %length: index) -> !c {
  %present = qops.append %past, %new at(%at) length(%length) axis = 2
      : (!c, !c, tensor<?xi32>, index) -> !c loc("layer")
  return %present : !c
}"""

# With a second result, the past is no cache, and the op is lowered to a copy.
PADDED_TWICE = PADDED.replace("index) -> !c {", "index) -> (!c, !c) {").replace(
    "return %present : !c", "return %present, %present : !c, !c"
)

GOOD, BAD = np.int64([0]), np.int64([2])


@functools.cache
def build(source, target="host"):
    return qops.compile(source, target=target)


def draw(rows, seed=0, batch=2, size=4, dtype=np.float32):
    return np.random.default_rng(seed).integers(1, 100, (batch, 2, rows, size)).astype(dtype)


def join(*parts):
    return np.concatenate(parts, axis=2)


def append_at(past, new, starts, length):
    present = np.zeros((*past.shape[:2], length, past.shape[3]), past.dtype)
    for sequence, start in enumerate(starts):
        rows = np.concatenate([past[sequence, :, :start], new[sequence]], axis=1)
        present[sequence, :, : rows.shape[1]] = rows
    return present


@pytest.mark.parametrize("target", TARGETS)
def test_steps_share_a_buffer_that_grows(target):
    function = build(JOIN, target)
    assert function.caches == [(0, 0, 2)]
    rows, held = draw(150), [draw(0)]
    for first, end in [(0, 3), (3, 3), *((n, n + 1) for n in range(3, 60)), (60, 150)]:
        present, twice, _ = function(held[-1], rows[:, :, first:end], GOOD)
        assert_array_equal(twice, 2 * rows[:, :, :end])
        held.append(present)
    for present in held:
        assert_array_equal(present, rows[:, :, : present.shape[2]])
    assert len({present.ctypes.data for present in held[1:]}) == 3


@pytest.mark.parametrize("target", TARGETS)
def test_branches_keep_their_own_rows(target):
    function, prompt, a, b = build(JOIN, target), draw(5), draw(1, seed=1), draw(2, seed=2)
    past = function(draw(0), prompt, GOOD)[0]
    first, second = function(past, a, GOOD)[0], function(past, b, GOOD)[0]
    rewound = function(first[:, :, :2], b, GOOD)[0]
    assert [np.shares_memory(past, x) for x in (first, second, rewound)] == [True, False, False]
    assert_array_equal(first, join(prompt, a))
    assert_array_equal(second, join(prompt, b))
    assert_array_equal(rewound, join(prompt[:, :, :2], b))

    # A slice keeps its rows from being reused, and nothing else does.
    last = first[:, :, -1:]
    del first
    assert not np.shares_memory(past, function(past, b, GOOD)[0])
    assert_array_equal(last, a)
    del last
    assert np.shares_memory(past, function(past, b, GOOD)[0])


@pytest.mark.parametrize("target", TARGETS)
def test_failed_calls_leave_the_cache(target):
    function, prompt = build(JOIN, target), draw(5)
    past = function(draw(0), prompt, GOOD)[0]
    with pytest.raises(qops.Error, match="index"):
        function(past, draw(1, seed=1), BAD)
    with pytest.raises(qops.Error, match=r"layer: .* dimension"):
        function(past, draw(1, batch=3), GOOD)
    present = function(past, draw(1, seed=2), GOOD)[0]
    assert np.shares_memory(past, present)
    assert_array_equal(present, join(prompt, draw(1, seed=2)))


def test_a_cache_of_bfloat16():
    function = build(PADDED.replace("f16", "bf16"), "reference")
    new = draw(2, size=20, dtype=function.inputs[0][0])
    past = function(new, new, np.int32([2, 2]), 4)
    present = function(past, new, np.int32([4, 4]), 6)
    assert np.shares_memory(past, present)
    assert_array_equal(present, join(new, new, new))


def test_a_present_cannot_be_written():
    present = build(JOIN)(draw(2), draw(1), GOOD)[0]
    with pytest.raises(ValueError, match="read-only"):
        present[0] = 0
    with pytest.raises(ValueError, match="WRITEABLE"):
        present.flags.writeable = True


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x[::-1],
        lambda x: x[:1],
        lambda x: x[:, :, 1:],
        lambda x: x[:, :, ::2],
        lambda x: x.swapaxes(0, 1),
        lambda x: x.view(">f4"),
        np.copy,
    ],
)
def test_other_views_of_a_present_are_ordinary_arrays(change):
    function = build(JOIN)
    past = change(function(draw(4), draw(2, seed=1), GOOD)[0])
    new = draw(1, seed=2, batch=len(past))
    assert_array_equal(function(past, new, GOOD)[0], join(past, new))


def test_a_present_goes_to_any_input_and_target():
    present, expected = build(JOIN)(draw(0), draw(2), GOOD)[0], draw(2)
    for target in [*TARGETS, "host"]:
        present = build(JOIN, target)(present, present, GOOD)[0]
        expected = join(expected, expected)
        assert_array_equal(present, expected)


def test_rows_beyond_any_guess():
    assert_array_equal(build(JOIN)(draw(3), draw(5000), GOOD)[0], join(draw(3), draw(5000)))


def test_threads_append_to_one_past():
    function = build(JOIN)
    past = function(draw(0), draw(3), GOOD)[0]

    def decode(seed):
        rows, present = draw(20, seed), past
        for step in range(20):
            present = function(present, rows[:, :, step : step + 1], GOOD)[0]
        assert_array_equal(present, join(draw(3), rows))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decode, range(40)))


def test_a_cache_on_the_device():
    function, rows = build(JOIN, "cuda-sim"), draw(60)
    held = [function.to_device(rows[:, :, :2])]
    for step, end in enumerate([3, 4, 5, 60]):
        new = rows[:, :, held[-1].shape[2] : end]
        held.append(function(held[-1], new, GOOD, stream=2 * (step % 2))[0])
    branch = function(held[1], held[1], GOOD)[0]
    for present in held:
        assert_array_equal(present.numpy(), rows[:, :, : present.shape[2]])
    assert_array_equal(branch.numpy(), join(rows[:, :, :3], rows[:, :, :3]))
    assert held[2].__dlpack__() is not None
    with pytest.raises(BufferError, match="copy"):
        held[2].__dlpack__(copy=False)


def test_a_step_on_the_device_moves_only_its_rows():
    """With work put off, a missing wait would show too."""
    script = f"""
import sys, numpy as np, qops
step = qops.compile({PADDED!r}, target="cuda-sim")
new = np.ones((1, 2, 1, 20), np.float16)
cache = np.ones((1, 2, 8, 20), np.float16)
for length in (8, 500):
    cache = step(cache, np.ones((1, 2, length - cache.shape[2], 20), np.float16),
                 np.int32([cache.shape[2]]), length)
    print("step", flush=True, file=sys.stderr)
    cache = step(cache, new, np.int32([length]), length + 1)
    print("end", flush=True, file=sys.stderr)
    assert (cache == 1).all()
"""
    variables = {**os.environ, "QOPS_CUDA_SIM_PROFILE": "1", "QOPS_CUDA_SIM_LAZY": "1"}
    run = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    short, long = (part.split(b"end\n")[0] for part in run.stderr.split(b"step\n")[1:])
    assert b"store-sectors" in short
    assert short == long


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("source", [PADDED, PADDED_TWICE], ids=["cache", "copy"])
def test_sequences_of_unequal_lengths(source, target):
    function = build(source, target)
    assert len(function.caches) == (source is PADDED)
    held = [(draw(0, size=20, dtype=np.float16),) * 2]
    for seed, (count, starts, length) in enumerate(
        [
            (4, [0, 0], 4),
            (1, [4, 4], 5),
            (1, [5, 2], 6),
            (2, [6, 6], 40),
            (1, [8, 3], 40),
            (0, [9, 9], 9),
            (1, [0, 1], 2),
        ]
    ):
        (past, expected), new = held[-1], draw(count, seed, size=20, dtype=np.float16)
        present = function(past, new, np.int32(starts), length)
        present = present if source is PADDED else present[0]
        held.append((present, append_at(expected, new, starts, length)))
    for present, expected in held:
        assert_array_equal(present, expected)
    assert np.shares_memory(held[1][0], held[2][0]) == (source is PADDED)

    past, new = held[2][0], draw(2, size=20, dtype=np.float16)
    for starts, length, message in [
        ([0, -1], 7, "starts at -1, expected 0 to the past's length 5"),
        ([6, 0], 9, "starts at 6, expected 0 to the past's length 5"),
        ([5, 0], 6, "has the length 6, expected at least 7"),
        ([0, 0], -3, "has the length -3, expected at least 2"),
        ([0], 7, "dimension"),
    ]:
        with pytest.raises(qops.Error, match=f"layer: .*{message}"):
            function(past, new, np.int32(starts), length)
    assert_array_equal(past, held[2][1])


@pytest.mark.parametrize("target", TARGETS)
def test_a_padded_batch_takes_turns_in_two_buffers(target):
    function, new = build(PADDED, target), draw(9, size=20, dtype=np.float16)
    present = function(new[:, :, :0], new, np.int32([0, 0]), 9)
    expected, addresses = new, set()
    for step in range(6):
        new, starts = draw(1, step, size=20, dtype=np.float16), np.int32([9, 4]) + step
        present = function(present, new, starts, 10 + step)
        expected = append_at(expected, new, starts, 10 + step)
        assert_array_equal(present, expected)
        addresses.add(present.ctypes.data)
    assert len(addresses) == 2


@pytest.mark.parametrize("target", WITH_SLOW_CUDA)
def test_no_order_of_calls_changes_a_held_array(target):
    function, rng = build(PADDED, target), np.random.default_rng(0)
    held = [(draw(0, size=20, dtype=np.float16),) * 2]
    for seed in range(100 if target == "cuda-sim" else 1000):
        past, expected = held[-1 if rng.random() < 0.7 else rng.integers(len(held))]
        new = draw(rng.integers(3), seed, size=20, dtype=np.float16)
        starts = np.maximum(past.shape[2] - rng.choice([0, 0, 0, 1, 3], 2), 0).astype(np.int32)
        length = int(starts.max() + new.shape[2])
        held.append((function(past, new, starts, length), append_at(expected, new, starts, length)))
        assert all(np.array_equal(*pair) for pair in held)
        while len(held) > rng.integers(1, 4):
            del held[0 if rng.random() < 0.7 else rng.integers(len(held))]


@pytest.mark.parametrize("target", ["reference", "host"])
def test_caches_that_start_at_different_rows(target):
    source = """
!c = tensor<?x2x?x4xf32>
!at = tensor<?xi32>
func.func @main(%a: !c, %b: !c, %new: !c, %s: !at, %t: !at, %n: index) -> (!c, !c) {
  %x = qops.append %a, %new at(%s) length(%n) axis = 2 : (!c, !c, !at, index) -> !c
  %y = qops.append %b, %new at(%t) length(%n) axis = 2 : (!c, !c, !at, index) -> !c
  return %x, %y : !c, !c
}"""
    caches = expected = [draw(9), draw(9, seed=1)]
    for step in range(6):
        new, starts = draw(1, seed=step + 2), np.int32([[9, 7], [2, 9]]) + step
        caches = build(source, target)(*caches, new, *starts, 10 + step)
        expected = [
            append_at(x, new, at, 10 + step) for x, at in zip(expected, starts, strict=True)
        ]
        assert_array_equal(caches, expected)


def test_attention_reads_a_cache_of_any_type(tmp_path):
    source = """
!q = tensor<1x4x?x16xf32>
!k = tensor<1x2x?x16xi8>
!v = tensor<1x2x?x16xf16>
!s = tensor<1x2x?x1xf32>
func.func @main(%q: !q, %k: !k, %v: !v, %s: !s, %nk: !k, %nv: !v, %ns: !s) -> (!q, !k, !v, !s) {
  %keys = qops.append %k, %nk axis = 2 : (!k, !k) -> !k
  %values = tensor.concat dim(2) %v, %nv : (!v, !v) -> !v
  %scales = qops.concat %s, %ns axis = 2 : (!s, !s) -> !s
  %y = qops.attention %q, %keys, %values scale = 0.25 causal key_scales(%scales)
      : (!q, !k, !v, !s) -> !q
  return %y, %keys, %values, %scales : !q, !k, !v, !s
}"""
    rng = np.random.default_rng(0)
    queries = rng.standard_normal((1, 4, 70, 16), np.float32)
    new = [draw(70, 1, 1, 16, np.int8), draw(70, 2, 1, 16, np.float16), draw(70, 3, 1, 1) / 999]
    empty = [x[:, :, :0] for x in new]
    expected = build(source, "reference")(queries, *empty, *new)[0]
    build(source).save(tmp_path / "step.qops")
    for function in (qops.load(tmp_path / "step.qops"), build(source, "cuda-sim")):
        assert function.caches == [(1, 1, 2), (2, 2, 2), (3, 3, 2)]
        caches = empty
        for rows in (np.s_[:, :, :63], np.s_[:, :, 63:64], np.s_[:, :, 64:65], np.s_[:, :, 65:]):
            pasts = caches
            y, *caches = function(queries[rows], *pasts, *(x[rows] for x in new))
            assert_array_equal(y, expected[rows])
        assert all(map(np.shares_memory, pasts, caches))


@pytest.mark.parametrize("target", TARGETS)
def test_a_marked_concat_of_codes_beside_prepared_weights(target):
    source = """
!u8 = !quant.uniform<u8:f32, 0.5>
func.func @main(%w: tensor<1x3x!u8> {qops.constant}, %past: tensor<2x3x!u8> {qops.cache})
    -> tensor<3x3x!u8> {
  %y = qops.concat %past, %w axis = 0 : (tensor<2x3x!u8>, tensor<1x3x!u8>) -> tensor<3x3x!u8>
  return %y : tensor<3x3x!u8>
}"""
    function, rows = build(source, target), np.arange(200, 209, dtype=np.uint8).reshape(3, 3)
    weights = function.prepare(rows[2:])
    present = function(weights, rows[:2])
    assert_array_equal(present, rows, strict=True)
    with pytest.raises(qops.Error, match="expected"):
        function(weights, present)


def test_a_concat_without_attention_stays_an_ordinary_output():
    function = build(JOIN.replace("qops.append", "qops.concat"), "reference")
    assert function.caches == []
    assert function(draw(1), draw(1), GOOD)[0].flags.carray


def test_the_compile_cache_keeps_the_marks(tmp_path, monkeypatch):
    monkeypatch.setenv("QOPS_CACHE_DIR", str(tmp_path))
    chain = "".join(f"%t{n + 1} = arith.addf %t{n}, %t{n} : !c\n" for n in range(8))
    source = JOIN.replace("%twice = arith.addf %present, %present : !c", chain)
    source = source.replace("%t0", "%present").replace("%twice", "%t8")
    for _ in range(2):
        function = qops.compile(source)
        assert any(path.is_file() for path in tmp_path.rglob("*"))
        past = function(draw(1), draw(1), GOOD)[0]
        assert np.shares_memory(past, function(past, draw(1), GOOD)[0])


def test_a_cpu_library_appends_in_the_callers_buffer(tmp_path):
    (tmp_path / "m.mlir").write_text(PADDED)

    def compile_library(*flags):
        command = ["qops-compile", "m.mlir", "-o", "m.so", *flags]
        notes = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stderr
        return notes.decode(), (tmp_path / "m.h").read_text()

    notes, header = compile_library()
    assert "--caches" in notes and "const uint16_t *in_past," in header
    notes, header = compile_library("--caches")
    assert notes == "" and "    uint16_t *in_past," in header
    for parameter in ("int64_t in_past_capacity", "int64_t in_past_length", "*out0_length"):
        assert parameter in header

    library = ctypes.CDLL(str(tmp_path / "m.so"))
    library.m_main.restype = ctypes.c_char_p
    buffer, length = draw(6, size=20, dtype=np.float16), ctypes.c_int64(0)
    workspace, size = ctypes.create_string_buffer(1 << 16), ctypes.c_int64

    def step(new, starts, total):
        return library.m_main(
            *(buffer.ctypes, size(2), size(6), new.ctypes, size(len(new)), size(new.shape[2])),
            *(np.int32(starts).ctypes, size(2), size(total), length, ctypes.byref(length)),
            *(workspace, size(len(workspace)), None),
        )

    expected = buffer[:, :, :0]
    for count, starts, total in [(3, [0, 0], 3), (1, [3, 2], 4), (2, [4, 3], 6)]:
        new = draw(count, total, size=20, dtype=np.float16)
        assert step(new, starts, total) is None
        expected = append_at(expected, new, starts, total)
        assert_array_equal(buffer[:, :, : length.value], expected)
    assert step(new, [6, 5], 8) == (
        b"layer: 'qops.append_in_place' op finds the cache full: "
        b"its length would be 8, but its capacity is 6"
    )
    assert step(buffer[:, :, :1], [0, 0], 1) == b"input 0 is a cache, and overlaps input 1"
    assert b"dimension 0" in step(new[:1], [0, 0], 6)
    assert length.value == 6
    assert_array_equal(buffer, expected)


@pytest.mark.parametrize("machine", ["host", "cuda-sim"])
def test_a_padded_append_to_a_past_that_is_always_empty(machine):
    text = """
    func.func @main(%new: tensor<1x2xf32>, %at: tensor<1xi32>, %length: index) -> tensor<1x?xf32> {
      %past = arith.constant dense<> : tensor<1x0xf32>
      %present = qops.append %past, %new at(%at) length(%length) axis = 1
          : (tensor<1x0xf32>, tensor<1x2xf32>, tensor<1xi32>, index) -> tensor<1x?xf32>
      return %present : tensor<1x?xf32>
    }"""
    present = qops.compile(text, machine)(np.float32([[1, 2]]), np.int32([0]), np.int64(3))
    assert_array_equal(present, [[1, 2, 0]])


@pytest.mark.parametrize("target", TARGETS)
def test_without_caches_a_present_is_an_ordinary_array(target):
    marked = PADDED.replace("%past: !c", "%past: !c {qops.cache}")
    past, new = (draw(rows, rows, size=20, dtype=np.float16) for rows in (5, 2))
    starts = np.int32([5, 1])
    for source in PADDED, marked:
        function = qops.compile(source, target, caches=False)
        present = function(past, new, starts, 8)
        assert not function.caches
        assert present.flags.writeable
        assert_array_equal(present, append_at(past, new, starts, 8))
