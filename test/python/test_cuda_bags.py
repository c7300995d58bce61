"""An embedding bag on a GPU: one launch, which sums before it has checked its data."""

import re

import numpy as np
import pytest
from cuda_kernels import run_profiled, slow
from programs import ROW_FORMATS, Program

import qops

BYTES, NIBBLES = (next(r for r in ROW_FORMATS[1:] if r.bits == bits) for bits in (8, 4))
ROWS = 300


def build(rowwise, kind, lengths, *, width=64, hidden=(), dtype=np.int64):
    """Its inputs are the table, the indices, and the bags' `kind`: lengths or offsets."""
    random, p = np.random.default_rng(len(lengths)), Program()
    table = p.tensor(random.normal(size=(ROWS, width)).astype(np.float32), rowwise, hidden=hidden)
    indices = p.tensor(random.integers(0, ROWS, sum(lengths), dtype), hidden=hidden)
    given = np.array(lengths if kind == "lengths" else np.cumsum([0, *lengths])[:-1], dtype)
    shape, bags = (len(lengths), width), {kind: p.tensor(given, hidden=hidden)}
    return p, p.op("embedding_bag", [table, indices], "f32", shape, hidden, **bags)


@pytest.mark.parametrize(
    ("rowwise", "kind", "bags", "hidden"),
    [
        (BYTES, "lengths", 700, [0]),
        (NIBBLES, "offsets", 700, []),
        slow(NIBBLES, "lengths", 3, []),
        slow(NIBBLES, "lengths", 700, []),
        slow(BYTES, "lengths", 3000, []),
        slow(BYTES, "offsets", 1, []),
        slow(BYTES, "offsets", 100, []),
        slow(NIBBLES, "offsets", 700, [0]),
    ],
    ids=str,
)
def test_a_bag_is_one_launch(rowwise, kind, bags, hidden, tmp_path):
    lengths = np.random.default_rng(0).integers(0, 21, bags).tolist()
    program, y = build(rowwise, kind, lengths, hidden=hidden, dtype=np.int32)
    got, launches = run_profiled(tmp_path, program, y)
    np.testing.assert_array_equal(got, program.run(y, "reference")[0])
    assert len(launches) == 1, list(launches)


@pytest.mark.slow
def test_each_block_scans_many_lengths(tmp_path):
    """There are more bags than the most blocks take at once, and one is long."""
    lengths = [*np.random.default_rng(0).integers(0, 2, 17_000).tolist(), 600, 2]
    program, y = build(BYTES, "lengths", lengths, hidden=[0])
    got, launches = run_profiled(tmp_path, program, y)
    np.testing.assert_array_equal(got, program.run(y, "reference")[0])
    assert len(launches) == 1


def get_numbers(error):
    """The reference words its messages a little differently."""
    return re.findall(r"-?\d+", str(error).split(" op ")[1])


@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        ("lengths", np.int64),
        ("offsets", np.int32),
        slow("lengths", np.int32),
        slow("offsets", np.int64),
    ],
)
def test_bad_data_gives_the_reference_s_error_and_no_fault(kind, dtype):
    program, y = build(BYTES, kind, [3] * 300, width=8, hidden=[0], dtype=dtype)
    function, reference = (
        qops.compile(program.text(y), target=t) for t in ("cuda-sim", "reference")
    )
    table, indices, given = program.inputs
    extremes = np.iinfo(dtype)

    def change(array, position, *values):
        array = array.copy()
        array[position : position + len(values)] = values
        return array

    calls = [(table[:0], indices, given), (table, indices[:-4], given), (table, indices, given[:0])]
    for value in (-1, 1000, extremes.min, extremes.max):
        calls += [(table, indices, change(given, bag, value)) for bag in (0, 290, 299)]
        calls.append((table, change(indices, 700, value), given))
    # The total of these lengths is right, at least once it has wrapped.
    calls.append((table, indices, change(given, 280, -1, 7)))
    calls.append((table, indices, change(given, 280, extremes.max, extremes.max, 11)))
    calls.append((table, change(indices, 5, -1), change(given, 299, -1)))
    for inputs in calls:
        with pytest.raises(qops.Error) as expected:
            reference(*inputs)
        with pytest.raises(qops.Error) as got:
            function(*inputs)
        assert get_numbers(got.value) == get_numbers(expected.value), got.value
    for inputs in (
        program.inputs,
        (table[:0], indices[:0], given * 0),
        (table, indices[:0], given[:0]),
    ):
        np.testing.assert_array_equal(function(*inputs), reference(*inputs))
