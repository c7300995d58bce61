"""What one seed stands for: a program, inputs good and bad, and a few ways to run it."""

import json
import math
import re
import shlex
from dataclasses import dataclass

from programs import PLAIN, as_list
from random_configurations import (
    CPU_TARGETS,
    FOLDED,
    PASSES,
    TO_LINALG,
    Configuration,
    draw_cpu,
    draw_cuda,
    draw_schedules,
    name_kernel,
)
from random_outcomes import CAUSES, assert_same, call, spoil
from random_programs import STEPS, Chain

import qops

# The reference takes microseconds for each scalar op of a linalg body.
_MOST_ELEMENTS_AS_LINALG = 500


@dataclass
class Trial:
    """One program in one configuration."""

    configuration: Configuration
    text: str
    #: Pairs of inputs, and what the reference makes of them.
    calls: list

    @property
    def size(self):
        return len(self.text) + sum(x.size + 1 for inputs, _ in self.calls for x in inputs)

    def check(self):
        all_outcomes = self.configuration.run(self.text, [inputs for inputs, _ in self.calls])
        for outcomes, (_, expected) in zip(all_outcomes, self.calls, strict=True):
            for outcome in outcomes:
                if self.configuration.passes == TO_LINALG:
                    outcome = _with_signs(outcome, expected)
                assert_same(outcome, expected)

    def list_features(self):
        """What it exercises, for a campaign to count."""
        config = self.configuration
        features = {f"target {config.target}" + " (emulated)" * config.emulates}
        if config.passes:
            features.add(f"pass {re.sub(' remarks=false|.remarks=false.', '', config.passes)}")
        if config.target in ("reference", FOLDED):
            return features
        features.add("compiled")
        if config.target in CPU_TARGETS:
            features.add(f"threads {config.threads}" + ", guard pages" * bool(config.guard))
        else:
            features.add(f"chip {config.chip}" + " dp4a" * config.dp4a)
        for schedule in re.findall(r'"(\w+_[\w/]+)"', self.text.partition("\n")[0]):
            features.add(f"forced kernel {name_kernel(schedule)}")
        features |= {
            f"compiled op {op}" for op in re.findall(r"= (?:qops|linalg)\.(\w+)", self.text)
        }
        forms = r"qops\.constant|rowwise<\d, \w+>|qops\.dynamic|\?x|(?<=layout = )\w+"
        features |= {f"compiled with {form}" for form in re.findall(forms, self.text)}
        if any(isinstance(expected, qops.Error) for _, expected in self.calls):
            features.add("compiled with inputs to refuse")
        if any(x.size == 0 for x in self.calls[0][0]):
            features.add("compiled with an empty input")
        return features

    def as_lit_test(self):
        command = f"%check_corners %s {shlex.quote(' '.join(self.configuration.flags))}"
        sides = ("start", "end") if self.configuration.guard else ()
        runs = [f"env QOPS_GUARD_PAGES={side} {command}" for side in sides] or [command]
        lines = [*(f"RUN: {run}" for run in runs), "-----"]
        for inputs, expected in self.calls:
            lines.append(f"in: {_spell(inputs)}")
            if isinstance(expected, qops.Error):
                lines.append(f"error: {CAUSES.search(str(expected))[0]}")
            else:
                lines.append(f"out: {_spell(expected)}")
        return "".join(f"// {line}\n" for line in lines) + self.text


def _with_signs(outcome, expected):
    if qops.Error in (type(outcome), type(expected)):
        return outcome
    return [got.view(wanted.dtype) for got, wanted in zip(outcome, expected, strict=True)]


def _spell(arrays):
    return "; ".join(
        ("u8" if x.dtype == "uint8" else PLAIN[x.dtype.name])
        + (f" {x.tolist()}" if x.size else f" empty{x.shape}")
        for x in arrays
    )


def draw_calls(chain, text):
    """The chain's inputs and a few spoiled ones, each with the reference's outcome."""
    reference, inputs = qops.compile(text, target="reference"), chain.program.inputs
    calls = [(inputs, as_list(reference(*inputs)))]
    for _ in range(chain.pick(0, *[3] * 9) if inputs else 0):
        spoiled = spoil(chain)
        outcome = call(reference, spoiled)
        # A wrong static size never reaches the code.
        if not isinstance(outcome, qops.Error) or "' op " in str(outcome):
            calls.append((spoiled, outcome))
    return calls


def _draw_compiled(chain, results):
    """A configuration, and the program's text for it."""
    configuration = draw_cuda(chain) if chain.chance(0.18) else draw_cpu(chain)
    candidates = chain.program.arguments[1:] if chain.chance(0.4) else []
    prepared = [x for x in candidates if not x.hidden and not chain.chance(0.15)]

    def spell(schedules):
        attributes = f"qops.cpu_schedule = {json.dumps(schedules)}" if schedules else ""
        return chain.program.text(*results, prepared=prepared, attributes=attributes)

    has_schedules = configuration.target in CPU_TARGETS and not configuration.passes
    if has_schedules and re.search("conv2d|connected|matmul", spell([])) and chain.chance(0.65):
        return configuration, spell(draw_schedules(chain, configuration.target, spell))
    return configuration, spell([])


def draw_trials(seed, choices=None, *, compiles=True, first_steps=STEPS):
    """The trials of a seed, and the choices that made them; see `Chooser`.

    Two passes and constant folding run on the reference, which is cheap. One trial compiles.
    """
    chain = Chain(seed, first_steps, choices)
    # A second user keeps an op from being fused away.
    results = [chain.chain[-1], *(x for x in chain.chain[1:-1] if chain.chance(0.15))]
    text = chain.program.text(*results)
    calls = draw_calls(chain, text)

    passes = {chain.pick(*PASSES), chain.pick(*PASSES)}
    tensors = chain.chain + chain.program.arguments
    if sum(math.prod(x.shape) for x in tensors) <= _MOST_ELEMENTS_AS_LINALG:
        passes.add(TO_LINALG)
    plans = [(Configuration(FOLDED), text)]
    plans += [(Configuration("reference", name), text) for name in sorted(passes)]
    if compiles:
        plans.append(_draw_compiled(chain, results))
    trials = [
        Trial(config, source, calls[:1] if config.target == FOLDED else calls)
        for config, source in plans
    ]
    return trials, chain.choices
