"""The ways to run a program that must all give the reference's bits."""

import functools
import os
import re
import warnings
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from random_outcomes import call

import qops

CPU_TARGETS = [
    "avx2", "x86-64", "avx512", "avx-vnni", "avx512-vnni", "amx",
    "aarch64", "aarch64-dotprod", "aarch64-i8mm",
]  # fmt: skip
#: Binds every input and folds the function, as the target of check_corners.py does.
FOLDED = "folded"
#: The passes that keep every bit.
PASSES = [
    "qops-fold-params{remarks=false}",
    "qops-fold-params{zero-points remarks=false}",
    "qops-fuse-qdq{exact-only remarks=false}",
    "qops-convert-layout{to=nchw remarks=false}",
    "qops-convert-layout{to=nhwc remarks=false}",
    "qops-convert-layout{to=nchw4 remarks=false}",
    "canonicalize,cse",
]
TO_LINALG = "qops-lower-to-linalg"


@functools.cache
def needs_emulation(target):
    try:
        qops.compile("func.func @main() { return }", target=target)
    except qops.Error as error:
        if "this machine cannot run" not in str(error):
            raise
        return True
    return False


@contextmanager
def guarding(side):
    before = os.environ.get("QOPS_GUARD_PAGES", "")
    os.environ["QOPS_GUARD_PAGES"] = side
    try:
        yield
    finally:
        os.environ["QOPS_GUARD_PAGES"] = before


def misalign(array):
    """A copy that is aligned for its elements, and for nothing larger."""
    buffer = np.empty(array.nbytes + 64, np.uint8)
    start = (array.itemsize - buffer.ctypes.data) % 64
    copy = buffer[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@dataclass(frozen=True)
class Configuration:
    target: str
    passes: str = ""
    threads: int = 1
    #: The side of each constant that has a guard page. Other buffers get one on each side in turn.
    guard: str = ""
    chip: str = ""
    dp4a: bool = False

    @property
    def emulates(self):
        return self.target in CPU_TARGETS and needs_emulation(self.target)

    @property
    def flags(self):
        """The target and its flags, for check_corners.py."""
        flags = [self.target] + ["--dp4a"] * self.dp4a
        flags += [f"--threads={self.threads}"] * (self.target in CPU_TARGETS)
        flags += [f"--chip={self.chip}"] * bool(self.chip)
        return flags + [f"--passes={self.passes}"] * bool(self.passes)

    def run(self, text, inputs_of_calls):
        """For each list of inputs, the outcomes of the calls that it gets."""
        module = qops.Module(text)
        if self.target == FOLDED:
            (inputs,) = inputs_of_calls
            module.freeze(dict(enumerate(inputs))).run_passes(PASSES[1])
            return [[call(qops.compile(module, target="reference"), [])]]
        if self.passes:
            module.run_passes(self.passes)
        with guarding(self.guard), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the qops.constant inputs are packed anew")
            function = self._compile(module)
            return [list(self._call(function, inputs)) for inputs in inputs_of_calls]

    def _compile(self, module):
        # Only this layer of the package can emulate.
        options = self.target, "", self.threads, self.chip, self.dp4a, "", b""
        return qops._native.compile(module._native, *options, emulate=self.emulates)

    def _call(self, function, inputs):
        # The linalg form has signless bytes.
        inputs = [x.view(dtype) for x, (dtype, _) in zip(inputs, function.inputs, strict=True)]
        for side in ("start", "end") if self.guard else ("",):
            with guarding(side):
                outcome = call(function, [misalign(array) for array in inputs])
            yield outcome


def draw_cpu(draw):
    # Those without VNNI have the most kernels.
    target = draw.pick(*["avx2"] * 4, "avx512", "x86-64", *CPU_TARGETS)
    guard = draw.pick("", "start", "end", "end")
    return Configuration(target, draw_passes(draw), draw.pick(1, 2, 3), guard)


def draw_cuda(draw):
    chip, dp4a = draw.pick("sm_80", "sm_75", "sm_90", "sm_90a"), draw.chance(0.25)
    return Configuration("cuda-sim", draw_passes(draw), chip=chip, dp4a=dp4a)


def draw_passes(draw):
    return draw.pick(*PASSES, TO_LINALG) if draw.chance(0.12) else ""


def name_kernel(schedule):
    """A schedule without its tile and task size, such as contract_vpmaddubsw_by2."""
    return re.sub(r"_\d+(x\d+)?(?=_)|/\d+", "", schedule)


def draw_schedules(draw, target, spell):
    """A schedule for one contraction of a program, and "" for each other; [] if it has no choice.

    `spell(schedules)` is the program's text. The compiler refuses a request with what it expected.
    """

    def find_expected(schedules):
        try:
            qops.Module(spell(schedules)).run_passes(f"qops-to-vector{{target={target}}}")
        except qops.Error as error:
            if found := re.search(r"cpu_schedule is .*(a list of|from the best:) (.*)", str(error)):
                return found[2]
            if "runs as plain vector loops" not in str(error):
                raise
        return ""

    schedules, index = ["?"], 0
    expected = find_expected(schedules)
    if counted := re.match(r"(\d+):", expected):
        count = int(counted[1])
        if count == 0:
            return []
        index = draw.between(0, count - 1)
        schedules = ["?" if other == index else "" for other in range(count)]
        expected = find_expected(schedules)
    if not expected:
        return []
    # By kernel first, since some have far more tiles than others.
    kernels = defaultdict(list)
    # Sorted, so that a seed's schedule does not depend on the cost model.
    for name in sorted(expected.split()):
        kernels[name_kernel(name)].append(name)
    # Few contractions can take these, so those mostly do.
    rare = [kernel for kernel in kernels if kernel.startswith(("winograd", "line"))]
    schedules[index] = draw.pick(*kernels[draw.pick(*kernels, *rare * 2)])
    if not schedules[index].startswith(("depthwise", "grouped", "line")) and draw.chance(0.5):
        schedules[index] += f"/{draw.between(1, 20)}"
    return schedules
