//===- Scope.h - Which ops of a float graph are quantized -------*- C++ -*-===//
//
// Products with weights are, since they take most of the time.
//
// Any other arithmetic op, such as an add, is faster in 8 bits only between
// convs, where its operands are bytes anyway. Elsewhere quantizing it costs two
// more passes over memory, and often accuracy: a transformer's residual stream
// has a few channels that are a hundred times larger than the rest, until a
// normalization rescales them. So such an op is quantized only if each operand
// comes from a conv or goes to one, and no float op reads the result.
//
// A product of two activations stays float too. In attention, one side is a
// softmax, whose many small values would all round to zero.
//
// After a normalization, one calibrated range for all rows is too coarse: a few
// tokens are far larger than the rest.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_SCOPE_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_SCOPE_H

#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

/// Whether `operand` is the weights of a conv, FC or matmul.
bool isWeights(OpOperand &operand);

/// Whether `op` is an add that the conv, FC or matmul before it could take as
/// its bias.
bool isBiasAdd(Operation *op);

class Scope {
public:
  explicit Scope(Operation *root);

  /// Whether the operands of `op` are to be quantized.
  bool contains(Operation *op) const { return members.contains(op); }

  /// Why `op` stays float; empty if it does not, or if that needs no saying.
  StringRef getObstacle(Operation *op) const { return obstacles.lookup(op); }

  /// Whether a float reduction, as in a normalization or a softmax, leads to
  /// `tensor` with no conv on the way.
  bool followsNormalization(Value tensor) const {
    return normalized.contains(tensor);
  }

  /// Where to quantize `operand`: as far up its chain of selections as
  /// possible, without changing what an op outside the scope reads.
  OpOperand &findUseToRound(OpOperand &operand) const;

private:
  void decide(Operation *op);
  void traceOrigins(Operation *op);
  StringRef findObstacle(ArithmeticOpInterface op) const;
  bool isNextToConv(Value operand) const;

  DenseSet<Operation *> members;
  DenseMap<Operation *, StringRef> obstacles;
  DenseSet<Value> normalized;
  /// What comes from a conv, with no FC, matmul or float reduction on the way.
  DenseSet<Value> convolved;
};

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_SCOPE_H
