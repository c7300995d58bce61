//===- Passes.td - Conversions to upstream dialects --------*- tablegen -*-===//

#ifndef QOPS_CONVERSION_PASSES_TD
#define QOPS_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def LowerToLinalgPass : Pass<"qops-lower-to-linalg", "ModuleOp"> {
  let summary = "Lower qops and quant to upstream dialects on tensors";
  let description = [{
    Leaves no `qops` or `quant` op or type, signatures included: each quantized
    value becomes the tensors that it is at a function boundary. Every bit of
    the arithmetic is kept, and stock `mlir-opt` can take the result to LLVM.

    `quant.qcast` and `quant.dcast` are lowered as `qops.quantize` and
    `qops.dequantize`. Other ops pass through untouched; on `!quant.uniform`
    tensors, those that only move elements (slices, reshapes, `arith.select`)
    move the storage.

    A product with blocked weights and an attention become linalg ops that hold
    their intermediate sums in memory. `keep-kernel-ops`, which our pipelines
    set, gives [one op](#the-kernel-dialect) for each instead.

    [Bad data](#run-time-errors) fails a `cf.assert`, whose message
    has a `?` for each run-time value. `values` keeps those in a `qops.assert`,
    the one qops op that it leaves. `status` runs `--qops-assert-to-status`, and
    `none` trusts the inputs. In every mode:

    - A check that is known to fail is a compile-time error.
    - An assertion in the input stays. Its message gains its location, as in
      the reference: `layer: 'cf.assert' op failed: bad`.
  }];
  let options = [
    Option<"errors", "errors", "::mlir::qops::ErrorMode",
           "::mlir::qops::ErrorMode::Assert", "How bad data is reported",
           [{::llvm::cl::values(
             clEnumValN(::mlir::qops::ErrorMode::Assert, "assert",
                        "with cf.assert"),
             clEnumValN(::mlir::qops::ErrorMode::Values, "values",
                        "with qops.assert, whose messages hold run-time values"),
             clEnumValN(::mlir::qops::ErrorMode::Status, "status",
                        "with an i32 result, as --qops-assert-to-status"),
             clEnumValN(::mlir::qops::ErrorMode::None, "none",
                        "not at all: the inputs are trusted"))}]>,
    Option<"keepKernelOps", "keep-kernel-ops", "bool", "false",
           "Give blocked products and attention as ops of the kernel dialect">,
    Option<"checkBagsLast", "check-bags-last", "bool", "false",
           "Check an embedding bag's data after its sums, so that a GPU can do both at once">
  ];
  let dependentDialects = [
    "arith::ArithDialect", "cf::ControlFlowDialect", "linalg::LinalgDialect",
    "math::MathDialect", "scf::SCFDialect", "tensor::TensorDialect",
    "ub::UBDialect", "qkernel::QKernelDialect", "QopsDialect"
  ];
}

def LowerTosaPass : Pass<"qops-lower-tosa", "ModuleOp"> {
  let summary = "Lower TOSA to linalg on tensors";
  let description = [{
    Integer ops give the bits of TOSA's reference model. Upstream's patterns
    lower most ops; these are lowered or prepared here:

    | op | what differs from `--tosa-to-linalg-pipeline` |
    |---|---|
    | `rescale` | 32-bit arithmetic where its constants allow that, with the `clamp` that follows, so it is cheap in a kernel's epilogue |
    | `depthwise_conv2d` | starts from its bias, and has no dimension for the multiplier |
    | `transpose_conv2d` | becomes a `conv2d` that multiplies no inserted zeros |
    | `resize` of integers | is right where the offset is negative |
    | convs with 4-bit weights | take them as bytes |
    | `gather`, `scatter`, `intdiv`, and any op on a `?` | a bad index, divisor or size is a run-time error |
    | shifts | by the width or more shift every bit out |
    | torch-mlir's rounding to even | becomes `math.roundeven` |

    Quantized element types become their storage inside the function. Unsigned
    ones become signless, in signatures too. A tensor of unknown rank is an
    error. Variables and custom ops stay as they are.
  }];
  let dependentDialects = [
    "affine::AffineDialect", "arith::ArithDialect", "index::IndexDialect",
    "linalg::LinalgDialect",
    "math::MathDialect", "quant::QuantDialect", "scf::SCFDialect",
    "tensor::TensorDialect", "QopsDialect"
  ];
}

def AssertToStatusPass : Pass<"qops-assert-to-status", "ModuleOp"> {
  let summary = "Report failed assertions in a result instead of aborting";
  let description = [{
    Every function with a body gets a last `i32` result. It is 0 on success, or
    else the index of the first failed `cf.assert`'s message in the module's
    `qops.messages` array. Nothing runs after a failure, and the other results
    are then undefined. It needs structured control flow.

    A `qops.assert` that fails first passes its values to the runtime's
    `qopsSetCheckValues`.

    A `qops.shared` function gets no status unless it has a check or calls a
    function that gets one. It counts its own checks down from -1, and each
    call turns that into the index of its own message.
  }];
  let dependentDialects = ["arith::ArithDialect", "cf::ControlFlowDialect",
                           "scf::SCFDialect", "tensor::TensorDialect",
                           "ub::UBDialect"];
}

#endif // QOPS_CONVERSION_PASSES_TD
