"""Rotary embedding follows its formula on every target."""

import numpy as np
import pytest
from programs import Program, lower_to_vector
from random_outcomes import assert_same

import qops

MACHINES = ["reference", "host", "cuda-sim"]


def rotary(width, pairs, *, interleaved=False, head_axis=1, looks_up=True, samples=2):
    """A program, its result, and what NumPy makes of it. `samples` is the angles' batch."""
    random, p = np.random.default_rng(width), Program()
    x = random.normal(size=(2, 3, 5, width)).astype(np.float32)
    tables = random.normal(size=(2, 9, pairs)).astype(np.float32)
    positions = random.integers(0, 9, (samples, x.shape[3 - head_axis]))
    tokens = [0, 1] if samples > 1 else [1]
    operands = [p.tensor(x, hidden=[0, 3 - head_axis])]
    for table in tables:
        operands.append(
            p.tensor(table, hidden=[0]) if looks_up else p.tensor(table[positions], hidden=tokens)
        )
    y = p.op(
        "rotary",
        operands,
        "f32",
        x.shape,
        [0, 3 - head_axis],
        positions=p.tensor(positions, hidden=tokens) if looks_up else None,
        interleaved=interleaved,
        head_axis=head_axis,
    )
    cos, sin = (np.expand_dims(table[positions], head_axis) for table in tables)
    first = np.arange(pairs) * (2 if interleaved else 1)
    second, turned = first + (1 if interleaved else pairs), x.copy()
    turned[..., first] = x[..., first] * cos - x[..., second] * sin
    turned[..., second] = x[..., second] * cos + x[..., first] * sin
    return p, y, turned


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize(
    ("width", "pairs", "options"),
    [
        (64, 32, {"head_axis": 2}),
        (40, 8, {"looks_up": False, "samples": 1}),
        (24, 8, {"interleaved": True, "samples": 1}),
        (15, 3, {"interleaved": True, "looks_up": False}),
    ],
)
def test_turns(width, pairs, options, machine):
    p, y, turned = rotary(width, pairs, **options)
    assert_same(p.run(y, machine), [turned])


@pytest.mark.parametrize("interleaved", [False, True])
def test_features_are_read_as_vectors(interleaved):
    p, y, _ = rotary(64, 16, interleaved=interleaved)
    assert "vector.from_elements" not in lower_to_vector(p.text(y), "avx2")


@pytest.mark.parametrize("machine", MACHINES)
def test_bad_positions(machine):
    p, y, _ = rotary(8, 4)
    function, (*others, positions) = qops.compile(p.text(y), target=machine), p.inputs
    with pytest.raises(qops.Error, match=r"'qops.rotary' op positions .*dimension"):
        function(*others, positions[:, 1:])
    for row in (-1, 9):
        positions[1, 2] = row
        with pytest.raises(qops.Error, match=f"index {row} is outside the table's 9 rows"):
            function(*others, positions)
