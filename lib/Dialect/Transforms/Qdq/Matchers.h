//===- Matchers.h - The parts of a quantize-dequantize graph ----*- C++ -*-===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_MATCHERS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_MATCHERS_H

#include "qops/Dialect/IR/AttributeNames.h"
#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

bool isFloatTensor(Value value);

/// The scalar that a fill or a splat repeats; for anything else, `value`.
Value skipFill(Value value);

/// Whether `value` is an `f32` or `i32` zero, or a tensor known to hold only
/// zeros.
bool isZero(Value value);

/// The quantized tensor that `value` dequantizes, or null.
Value getDequantized(Value value);

/// Whether `op` is one that computes new values: a weighted op, add, average
/// pool or concat.
bool isArithmetic(Operation *op);

/// The operands of such an op that are quantized in its integer form.
MutableArrayRef<OpOperand> getArithmeticOperands(Operation *op);

/// Whether `op` only moves or picks the elements of its first operand, so that
/// it does the same on codes as on the values that they stand for.
bool isSelection(Operation *op);

/// The op that makes `value` from integers, if its result is `f32`, is used
/// once, and so can take over the work of that user.
QuantizingOpInterface getOpenIntegerOp(Value value);

/// A float relu, or the add of zero with an activation that spells relu6.
struct Clamp {
  static std::optional<Clamp> of(Operation *op);

  Value input;
  Activation activation;
};

/// Why the integer ops cannot take this dequantized `operand`; empty if they
/// can. It may be quantized along `axis`.
std::string findOperandObstacle(StringRef name, Value operand,
                                std::optional<int64_t> axis = std::nullopt);

/// The most that a sum of `depth` products can reach, for quantized operands
/// of these types; 0 if `depth` is dynamic.
double getLargestSum(Type input, Type weights, int64_t depth);

/// The number of products in each of `op`'s sums.
int64_t getDepth(WeightedOpInterface op);

/// For an integer op that stands in for a float one, and whose depth is `?`, so
/// that `findProductObstacle` could not rule out an overflow.
void preventWrapping(WeightedOpInterface op);

/// Why a float sum of `depth` products of two dequantized operands cannot be an
/// integer one; empty if it can.
std::string findProductObstacle(Value input, Value weights,
                                std::optional<int64_t> channelAxis,
                                int64_t depth);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_MATCHERS_H
