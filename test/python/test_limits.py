"""What passes a limit of docs/dialect.md is refused, with its place, under a cap on memory."""

import re

import pytest
from mutants import outcome

import qops


def constant(value, type, resources=""):
    return f"""func.func @main() -> {type} {{
      %c = arith.constant {value} : {type}
      return %c : {type}
    }}
    {resources}"""


def fill(shape):
    return f"""!t = tensor<{shape}xf32>
    func.func @main(%x: f32) -> !t {{
      %empty = tensor.empty() : !t
      %y = linalg.fill ins(%x : f32) outs(%empty : !t) -> !t
      return %y : !t
    }}"""


def nested(depth):
    """With the brace, `depth` brackets. Those in a string or a comment do not count."""
    array = "[" * (depth - 1) + '"\\"[\\\\" // [\n' + "]" * (depth - 1)
    return f"func.func @main() attributes {{a = {array}}} {{ return }}"


PAD = f"""func.func @main(%x: tensor<2xf32>, %s: f32) -> tensor<4xf32> {{
  %y = tensor.pad %x low[{-(2**63)}] high[1] {{ ^body(%i: index): tensor.yield %s : f32 }}
      : tensor<2xf32> to tensor<4xf32>
  return %y : tensor<4xf32>
}}"""
SHORT_RESOURCE = '{-# dialect_resources: { builtin: { w: "0x0400000001000000" } } #-}'

REFUSED = {
    "count": (fill(f"{2**40}x{2**40}"), r"expected a product of at most 2\^56"),
    "count beside a 0": (fill(f"0x{2**40}x{2**40}"), r"expected a product of at most 2\^56"),
    "bytes": (fill(2**46), "a tensor of this op is too large"),
    "padding": (PAD, "a padding is -9223372036854775808"),
    "rank": (fill("x".join("1" * 17)), "the limit is 16"),
    "splat": (constant("dense<1.0>", f"tensor<{2**29 + 1}xf32>"), "expected at most 2 GiB"),
    "sparse": (constant("sparse<0, 1>", f"tensor<{2**40}xi8>"), "expected at most 2 GiB"),
    "no resource": (constant("dense_resource<w>", "tensor<2xi32>"), "has 0 bytes in its resource"),
    "short resource": (
        constant("dense_resource<w>", "tensor<2xi32>", SHORT_RESOURCE),
        "has 4 bytes in its resource, expected 8",
    ),
    "nesting": (nested(2001), "nested more than 2000 deep"),
    "NUL in a name": ('func.func @"a\\00b"() { return }', "holds no NUL"),
    "name of LLVM's": ("func.func @llvm.trap() { return }", "has the name"),
    "name of the runtime's": ("func.func @_mlir_memref_to_llvm_free() { return }", "has the name"),
    "name of a runtime call": ("func.func @qopsAllowTiles() { return }", "qops and a capital"),
    "attribute of the compiler's": (
        "module attributes {qops.prepared = {main = []}} { func.func @main() { return } }",
        "only the compiler may write",
    ),
}


def compile_capped(source, target):
    return outcome(lambda: qops.compile(source, target) and "compiled")


@pytest.mark.parametrize("target", ["host", "cuda-sim"])
@pytest.mark.parametrize("case", REFUSED)
def test_past_a_limit(case, target):
    source, message = REFUSED[case]
    assert re.match(rf"error: <source>:\d+:\d+: .*{message}", compile_capped(source, target))


@pytest.mark.parametrize("target", ["host", "cuda-sim"])
@pytest.mark.parametrize("source", [fill(2**45), nested(2000)], ids=["bytes", "nesting"])
def test_at_a_limit(source, target):
    assert compile_capped(source, target) == "compiled"


@pytest.mark.parametrize("target", ["reference", "host", "cuda-sim"])
def test_a_result_that_no_memory_holds(target):
    # This is more than a process can map, so it needs no cap, nor a fork, in which CUDA is refused.
    with pytest.raises(qops.Error, match="memory"):
        qops.compile(fill(2**45), target)(1.0)


def test_an_error_of_llvm_does_not_end_the_process():
    source = 'module attributes {llvm.module_asm = ["no such"]} { func.func @main() { return } }'
    assert re.match("error: .*mnemonic", compile_capped(source, "host"))
