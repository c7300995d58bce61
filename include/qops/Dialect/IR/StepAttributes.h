//===- StepAttributes.h - What passes note on upstream ops ------*- C++ -*-===//
//
// Stock tools can still read and lower such ops. Each attribute is about speed
// or names: without it, an op computes the same.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_STEPATTRIBUTES_H
#define QOPS_DIALECT_IR_STEPATTRIBUTES_H

#include "mlir/IR/Operation.h"

namespace mlir::qops {

/// On a `linalg.generic` that sums `x - zx` or `(x - zx) * (w - zw)`: its zero
/// points lie in the range of their bytes, so the differences fit 16 bits.
constexpr llvm::StringLiteral kByteZeroPointsAttrName = "qops.byte_zero_points";

/// On a `linalg.generic`: it stands in for a contraction whose sums turn out to
/// be long, so the schedules that a user asks for are not meant for it.
constexpr llvm::StringLiteral kLongSumFallbackAttrName =
    "qops.long_sum_fallback";

/// On a `linalg.generic`: the indices that it computes are inside their tensors
/// whatever those hold, so it can run ahead of any check.
constexpr llvm::StringLiteral kInBoundsAttrName = "qops.in_bounds";

/// On an `arith.minnumf`: its first operand is within the range of `i32`.
constexpr llvm::StringLiteral kFitsAttrName = "qops.fits_i32";

/// On a `vector.contract`: the name of the instruction that it is meant for.
constexpr llvm::StringLiteral kDotAttrName = "qops.dot";

/// On a `vector.contract`: its products are added in 16 bits to those of the
/// one that takes its result.
constexpr llvm::StringLiteral kPartialAttrName = "qops.partial";

/// On a `vector.load`: each use reads memory again, which frees a register.
constexpr llvm::StringLiteral kMemoryOperandAttrName = "qops.memory_operand";

/// On an `amx.tile_load` or a `memref.prefetch`: what it reads is used once.
constexpr llvm::StringLiteral kStreamedAttrName = "qops.streamed";

/// On a loop of tasks, or a launch: the name of its kernel.
constexpr llvm::StringLiteral kKernelAttrName = "qops.kernel";

/// On a loop of tasks, and then on its function: the cost of one task.
constexpr llvm::StringLiteral kCyclesAttrName = "qops.cycles_per_task";

/// On the call that ends a timed contraction: the name of its main kernel.
constexpr llvm::StringLiteral kTimedKernelAttrName = "qops.timed_kernel";

/// On a function: it stands for ops that occurred several times.
constexpr llvm::StringLiteral kSharedAttrName = "qops.shared";

/// On a call of a shared function: the messages of its checks, for this call.
constexpr llvm::StringLiteral kCheckMessagesAttrName = "qops.check_messages";

/// On a declaration: its calls stand for an op of another compiler's.
constexpr llvm::StringLiteral kForeignAttrName = "qops.foreign";

/// None if `attribute` is not one of the above. Else whether its value and its
/// place are right, with an error if not.
std::optional<LogicalResult> verifyStepAttribute(Operation *op,
                                                 NamedAttribute attribute);

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_STEPATTRIBUTES_H
