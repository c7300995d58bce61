//===- Matchers.h - The parts of a quantize-dequantize graph ----*- C++ -*-===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_MATCHERS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_MATCHERS_H

#include "qops/Dialect/IR/AttributeNames.h"
#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

bool isFloatTensor(Value value);

/// A diagnostic that goes nowhere, to ask a verifier only for its verdict.
InFlightDiagnostic discardError(MLIRContext *context);

/// On one of the user's own integer ops, while a pass that must keep its bits
/// runs: it absorbs nothing.
constexpr StringLiteral kPinnedAttrName = "pinned";

/// The scalar that a fill or a splat repeats; for anything else, `value`.
Value skipFill(Value value);

/// Whether `value` is an `f32` or `i32` zero, or a tensor known to hold only
/// zeros.
bool isZero(Value value);

/// The quantized tensor that `value` dequantizes, or null.
Value getDequantized(Value value);

/// Whether `op`, which may be null, is an `ArithmeticOpInterface`.
bool isArithmetic(Operation *op);

/// Whether `op` is an FC or a matmul with blocked weights. That is neither the
/// float form nor the integer one, and absorbs nothing.
bool hasBlockedWeights(Operation *op);

/// Whether `op`, which may be null, only moves or picks the elements of an
/// activation: it preserves parameters, and is no table lookup.
bool isSelection(Operation *op);

/// The integer op that makes `value`, if its result is `f32` and has one user,
/// in the same block, which the op could therefore absorb.
ArithmeticOpInterface getFusableProducer(Value value);

/// The fusable producer that `value` comes from, perhaps through selections
/// that have no other user; or null.
ArithmeticOpInterface findFusableSource(Value value);

/// Whether a float op on `value` could become an integer one, or part of one.
bool isFromIntegers(Value value);

/// A float relu, or a relu6, which is written as an add of zero with an
/// activation.
struct Clamp {
  static std::optional<Clamp> of(Operation *op);

  Value input;
  Activation activation;
};

/// The data operands that must be dequantized tensors for `op` to take its
/// integer form: all but the zero of a `Clamp`.
MutableArrayRef<OpOperand> getOperandsToQuantize(ArithmeticOpInterface op);

/// Why the integer ops cannot take this dequantized `operand`; empty if they
/// can. It may be quantized along `axis`.
std::string findOperandObstacle(StringRef name, Value operand,
                                std::optional<int64_t> axis = std::nullopt);

/// The most that a sum of `depth` products can reach, for quantized operands
/// of these types; 0 if `depth` is dynamic.
double getLargestSum(Type input, Type weights, int64_t depth);

/// Gives 64-bit sums to an integer op that replaces a float one, if its depth
/// is `?`: `findProductObstacle` cannot then rule out an overflow.
void preventWrapping(WeightedOpInterface op);

/// Why a float sum of `depth` products of two dequantized operands cannot be an
/// integer one; empty if it can.
std::string findProductObstacle(Value input, Value weights,
                                std::optional<int64_t> channelAxis,
                                int64_t depth);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_MATCHERS_H
