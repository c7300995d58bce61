"""Seeded damage to valid files, and a process in which it can do no harm.

QOPS_MUTANTS=START:COUNT chooses other seeds than the few that each test tries by default.
"""

import faulthandler
import os
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import onnx

import qops

MEMORY_BYTES = 2 << 30
#: Of CPU time, which a busy machine does not stretch. Only a hang comes near it.
SECONDS = 60

SIZES = [0, 1, 2, 3, 4, 5, 17, 255, 2**16, 2**31 + 1, 2**32, 2**40, 2**55, 2**63 - 1]
INTEGERS = [*SIZES, 2**24, 2**31 - 1, -1, -2, -129, -(2**31), -(2**63)]
FLOATS = ["0.0", "-1.0", "1.0e-39", "1.2e-38", "3.4e38", "1.0e300", "0x7FC00000", "0xFF800000"]


def seeds(count):
    """That many in a full run, and otherwise half as many."""
    if "QOPS_FULL_TESTS" not in os.environ:
        count = (count + 1) // 2
    start, count = map(int, os.environ.get("QOPS_MUTANTS", f"0:{count}").split(":"))
    return range(start, start + count)


def outcome(work):
    """Calls `work` in a child with capped memory and time; gives what it returns or raises.

    Only `qops.Error` may be raised. Anything else fails the test, as a crash or a hang does.
    """
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        if (child := os.fork()) == 0:
            try:
                faulthandler.disable()
                os.dup2(log.fileno(), 2)
                sys.stderr = log
                used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
                resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY_BYTES,) * 2)
                resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS + 1))
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                try:
                    said = work() or ""
                except qops.Error as error:
                    said = f"error: {error}"
                log.seek(0)
                log.truncate()
                print(said, end="", file=log, flush=True)
                os._exit(0)
            except BaseException:
                print(traceback.format_exc(), file=log, flush=True)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        log.seek(0)
        assert status == 0, f"{signal.strsignal(-status) if status < 0 else ''}\n{log.read()}"
        return log.read()


def mutate_bytes(data, seed, words=()):
    """Cuts, repeats or overwrites a stretch, with noise or with one of `words`."""
    rng, data = random.Random(seed), bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 3])):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 1, 1, 1, 2, 8, len(data)])
        number = str(rng.choice(INTEGERS)).encode()
        choices = [b"", rng.randbytes(1), data[start:end] * 2, number, *words]
        data[start:end] = rng.choice(choices)
    return bytes(data)


# Words that can stand for each other in IR.
_KINDS = [
    "i1 i4 i8 u8 ui8 si8 i16 i32 u32 i64 i128 index f16 bf16 f32 f64 f80 f8E4M3FN complex<f32>",
    "nchw nhwc nchw4",
    "none relu relu6",
    "sum mean",
    "lengths offsets",
    "fused separate",
    "parallel reduction",
    "qops.relu qops.dequantize qops.requantize qops.quantize qops.reshape",
    "qops.add qops.matmul qops.fully_connected qops.conv2d qops.batch_conv2d qops.gather",
    "qops.max_pool2d qops.avg_pool2d",
    "arith.addf arith.mulf arith.divf arith.remf arith.maximumf math.powf math.atan2",
    "arith.addi arith.muli arith.divsi arith.remui arith.shli arith.ceildivsi math.ipowi",
    "math.exp math.log math.sqrt math.tanh math.erf math.sin math.cbrt math.roundeven",
]
_NUMBER = r"(?<![\w.%#-])-?\d+(?![\d.])|(?<=x)\d+(?=x)"


def _replace_some(rng, text, pattern, choose):
    """Replaces a match of `pattern`, and usually all that equal it, so that types still agree."""
    if not (matches := list(re.finditer(pattern, text))):
        return text
    chosen = rng.choice(matches)
    new, everywhere = str(choose(chosen[0])), rng.random() < 0.8

    def replace(match):
        is_chosen = match[0] == chosen[0] if everywhere else match.start() == chosen.start()
        return new if is_chosen else match[0]

    return re.sub(pattern, replace, text)


def mutate_ir(text, seed):
    rng = random.Random(seed)
    kinds = {word: kind.split() for kind in _KINDS for word in kind.split()}
    word = rf"(?:(?<=x)|\b)(?:{'|'.join(map(re.escape, kinds))})\b"
    changes = [
        (r"(?<=[<x])(?:\d+|\?)(?=x)", lambda _: rng.choice([*SIZES, "?", "?", "1x1", "?x?"])),
        (_NUMBER, lambda _: rng.choice(INTEGERS)),
        (r"\d+\.\d+(?:e[-+]?\d+)?", lambda _: rng.choice(FLOATS)),
        (word, lambda old: rng.choice(kinds[old])),
        (r"%\w+(?=[,)\]]| :)", lambda _: rng.choice(re.findall(r"%\w+", text))),
        (r"%\w+: (?:tensor<[^%]*>|!\w+)(?=[,)])", lambda old: old + " {qops.constant}"),
    ]
    for _ in range(rng.choice([1, 1, 2, 3])):
        text = _replace_some(rng, text, *rng.choices(changes, [4, 3, 1, 4, 1, 1])[0])
    return text


def _fields(message):
    """Every field that is set, however deep, with the message that holds it."""
    for field, value in message.ListFields():
        yield message, field
        if field.type == field.TYPE_MESSAGE:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _fields(part)


def mutate_onnx(model, seed):
    """Clears a field, drops or repeats an element, or gives it a hard value or another's."""
    rng, model = random.Random(seed), onnx.load_model_from_string(model.SerializeToString())
    for _ in range(rng.choice([1, 1, 2, 3])):
        fields = list(_fields(model))
        message, field = rng.choice(fields)
        old = getattr(message, field.name)

        def choose(old):
            if isinstance(old, bytes):
                hard = rng.choice(INTEGERS).to_bytes(8, "little", signed=True)
                return rng.choice([(hard + old[8:])[: len(old)], b"\xff" * len(old), old[1:]])
            if isinstance(old, str):
                others = [name for node in model.graph.node for name in (*node.input, node.op_type)]
                return rng.choice(["", *others])
            if isinstance(old, float):
                return rng.choice([0, -1, 1e-39, 3e38, float("nan"), float("inf")])
            return rng.choice([*INTEGERS, *range(-4, 24)])

        try:
            if rng.random() < 0.15 or hasattr(old, "ListFields"):
                message.ClearField(field.name)
            elif isinstance(old, str | bytes | int | float):
                setattr(message, field.name, choose(old))
            elif field.type != field.TYPE_MESSAGE and rng.random() < 0.6:
                old[rng.randrange(len(old))] = choose(old[0])
            elif rng.random() < 0.5:
                del old[rng.randrange(len(old))]
            else:
                old.append(rng.choice(old))
        except ValueError:
            pass  # The field cannot hold that value.
    return model
