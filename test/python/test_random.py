"""A quick slice of random_campaign.py. `QOPS_SEEDS=first:count` picks other seeds."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from random_choices import SEEDS
from random_configurations import CPU_TARGETS, FOLDED, PASSES, TO_LINALG, Configuration, draw_cuda
from random_programs import (
    ATTENTION_STEPS,
    BLOCK_STEPS,
    GROUPED_STEPS,
    REDUCTION_STEPS,
    WEIGHTED_STEPS,
    WINOGRAD_STEPS,
    Chain,
)
from random_shrinking import shrink
from random_trials import Trial, draw_calls, draw_trials

import qops

#: Each of these is compiled only once, so there are more.
CAMPAIGN_SEEDS = range(SEEDS.start, SEEDS.start + 7 * len(SEEDS))
RARE_SEEDS = range(SEEDS.start, SEEDS.start + 3 * len(SEEDS) // 2)
RARE_CONVS = {"grouped": GROUPED_STEPS, "winograd": WINOGRAD_STEPS}
ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("seed", CAMPAIGN_SEEDS)
def test_random_program(seed):
    print(f"to shrink it: random_campaign.py FOLDER --first {seed} --count 1")
    for trial in draw_trials(seed)[0]:
        print(*trial.configuration.flags)
        trial.check()


@pytest.mark.parametrize("seed", SEEDS)
def test_random_contractions_and_sums_on_cuda(seed):
    chain = Chain(seed, WEIGHTED_STEPS if seed % 3 else REDUCTION_STEPS)
    text, configuration = chain.program.text(chain.chain[-1]), draw_cuda(chain)
    print(*configuration.flags, text)
    Trial(configuration, text, draw_calls(chain, text)).check()


@pytest.mark.parametrize("seed", RARE_SEEDS)
@pytest.mark.parametrize("kind", RARE_CONVS)
def test_random_rare_convs(kind, seed):
    trial = draw_trials(seed, first_steps=RARE_CONVS[kind])[0][-1]
    print(*trial.configuration.flags, trial.text)
    trial.check()


@pytest.mark.parametrize("seed", SEEDS[::3])
@pytest.mark.parametrize("steps", [BLOCK_STEPS, ATTENTION_STEPS], ids=["blocks", "attention"])
def test_random_transformer_ops(steps, seed):
    for trial in draw_trials(seed, first_steps=steps)[0]:
        print(*trial.configuration.flags, trial.text)
        trial.check()


@pytest.mark.skipif("QOPS_SEEDS" in os.environ, reason="it is about the usual seeds")
def test_the_slice_reaches_every_op_target_and_kind_of_kernel():
    trials = [trial for seed in CAMPAIGN_SEEDS for trial in draw_trials(seed)[0]]
    trials += [draw_trials(seed, first_steps=WINOGRAD_STEPS)[0][-1] for seed in RARE_SEEDS]
    trials += [
        trial for seed in SEEDS[::3] for trial in draw_trials(seed, first_steps=ATTENTION_STEPS)[0]
    ]
    features = "\n".join(set().union(*(trial.list_features() for trial in trials))) + "\n"
    definitions = "".join(path.read_text() for path in ROOT.glob("include/qops/Dialect/IR/*.td"))
    ops = re.findall(r'^def \w+Op\s*:\s*\w+<"(\w+)"', definitions, re.MULTILINE)
    assert len(ops) > 15
    # Only a pass makes this one, for test_kv_cache.py.
    ops.remove("append_in_place")
    wanted = [f"compiled op {op}\n" for op in [*ops, "softmax", "generic"]]
    wanted += [f"target {target}" for target in [*CPU_TARGETS, "cuda-sim"]]
    wanted += [f"kernel {kind}" for kind in ("contract", "depthwise", "winograd2", "winograd4")]
    assert [feature for feature in wanted if feature not in features] == []
    assert {trial.configuration.passes for trial in trials} == {"", *PASSES, TO_LINALG}


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("math.roundeven", "math.round"),
        ("arith.extui", "arith.extsi"),
        pytest.param("arith.cmpf ord", "arith.cmpf true", marks=pytest.mark.slow),
        pytest.param("arith.maxsi", "arith.maxui", marks=pytest.mark.slow),
    ],
)
def test_finds_a_fault_planted_in_the_lowering(right, wrong):
    def plant():
        for seed in range(2000):
            for trial in draw_trials(seed, compiles=False)[0]:
                if trial.configuration.passes == TO_LINALG:
                    lowered = str(qops.Module(trial.text).run_passes(TO_LINALG))
                    replace(trial, text=lowered).check()
                    yield replace(trial, text=lowered.replace(right, wrong))

    def fails(trial):
        try:
            trial.check()
        except AssertionError:
            return True
        return False

    assert any(map(fails, plant()))


def run_lit_test(text, folder):
    """The exit code of its last RUN line."""
    (folder / "test.mlir").write_text(text)
    script = ROOT / "test" / "Integration" / "Inputs" / "check_corners.py"
    command = re.findall("RUN: (.*)", text)[-1].replace("%s", "test.mlir")
    command = command.replace("%check_corners", shlex.join([sys.executable, str(script)]))
    return subprocess.call(command, shell=True, cwd=folder)


@pytest.mark.slow
@pytest.mark.parametrize("crashes", [False, True])
def test_shrinks_a_failure(crashes, monkeypatch, tmp_path):
    run = Configuration.run

    def fail_to_fold_pools(configuration, text, inputs):
        if "pool2d" not in text or configuration.target != FOLDED:
            return run(configuration, text, inputs)
        return os._exit(1) if crashes else [[[np.zeros(7)]]]

    monkeypatch.setattr(Configuration, "run", fail_to_fold_pools)
    trials = ((seed, draw_trials(seed, compiles=False)[0][0]) for seed in range(1000))
    seed = next(seed for seed, trial in trials if "pool2d" in trial.text and trial.size > 3000)
    failure = shrink(seed, compiles=False)
    assert "pool2d" in failure.lit_test and failure.size < 600
    assert run_lit_test(failure.lit_test, tmp_path) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "configuration",
    [
        Configuration("avx512-vnni", PASSES[5], threads=2, guard="end"),
        Configuration("cuda-sim", TO_LINALG, chip="sm_75", dp4a=True),
    ],
)
def test_a_lit_test_passes_only_with_the_right_result(configuration, tmp_path):
    def is_a_fraction(x):
        return x.size and 0 < x.flat[0] < 1

    trial = next(
        trial
        for trial in (draw_trials(seed, compiles=False)[0][0] for seed in range(1000))
        if "softmax" in trial.text and trial.size < 1000 and is_a_fraction(trial.calls[0][1][0])
    )
    trial.configuration = configuration
    assert run_lit_test(trial.as_lit_test(), tmp_path) == 0
    result = trial.calls[0][1][0]
    result.flat[0] = np.nextafter(result.flat[0], np.float32(1))
    assert run_lit_test(trial.as_lit_test(), tmp_path) == 1
