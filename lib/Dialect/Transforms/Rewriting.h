//===- Rewriting.h - Graph edits that run no folder -------------*- C++ -*-===//
//
// The greedy driver also runs upstream's folders, which erase a `quant.qcast`
// and `quant.dcast` pair and so drop a rounding. Passes that must keep every
// bit walk the graph themselves, with these.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_REWRITING_H
#define QOPS_LIB_DIALECT_TRANSFORMS_REWRITING_H

#include "qops/Dialect/IR/Constants.h"
#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

/// The ops under `root`, each after those that make its operands.
SmallVector<Operation *> getOpsInOrder(Operation *root);

/// Erases those of `ops` that are unused and have no effect, then the producers
/// that this leaves so. `ops` may hold nulls and repeats.
void eraseWithDeadProducers(ArrayRef<Operation *> ops);

/// Replaces the one result of `op`, and erases it with its dead producers.
void replaceAndErase(Operation *op, Value replacement);

/// The 8-bit element type whose scale is 1.
Type getUnscaledType(MLIRContext *context, int64_t zeroPoint,
                     Storage storage = Storage::I8);

/// The values of `getPartTypes`, taken from before the cast that made `value`
/// where there is one.
SmallVector<Value> splitIntoParts(ImplicitLocOpBuilder &b, Value value);

/// The inverse of `splitIntoParts`.
Value joinParts(ImplicitLocOpBuilder &b, Type type, ValueRange parts);

/// The stored elements of a constant of static shape, quantized or not.
std::optional<ConstantData> getConstantStorage(Value value);

/// Whether `qops.reshape` can give `type` without being told its shape.
bool isReshapeTarget(RankedTensorType type);

/// `qops.reshape`, but a constant stays a constant, and an earlier reshape is
/// undone instead of followed.
Value reshape(ImplicitLocOpBuilder &b, Value value, RankedTensorType type);

/// `qops.transpose`, or `value` itself where nothing would move.
Value transpose(ImplicitLocOpBuilder &b, Value value,
                ArrayRef<int64_t> permutation);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_REWRITING_H
