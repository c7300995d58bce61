//===- Provenance.h - Where values come from --------------------*- C++ -*-===//
//
// A scale is constant if every path to it starts at the same constant. Paths
// run through casts, ops that preserve parameters, and control flow. A cycle
// brings no new value, so this scale is constant:
//
//   %y = scf.for ... iter_args(%x = %quantized_with_constants) {
//     %next = qops.relu %x
//     scf.yield %next
//   }
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_FOLD_PROVENANCE_H
#define QOPS_LIB_DIALECT_TRANSFORMS_FOLD_PROVENANCE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qops {

/// The parts of a dynamic tensor after its storage; see `getPartTypes`.
constexpr unsigned kScalePart = 1, kZeroPointPart = 2;

/// Values that control flow connects, such as a loop's init and yield (sources)
/// and its block argument and result (targets). All must have one type.
struct Junction {
  SmallVector<OpOperand *> sources;
  SmallVector<Value> targets;
  /// The function whose signature shows that type, if any.
  func::FuncOp function;
};

/// Whether `op`'s result has the parameters of its first operand.
bool preservesParams(Operation *op);

class Provenance {
public:
  /// The junction that `value` is a target of. Of functions, only private ones
  /// whose every use is a call have junctions.
  std::optional<Junction> getJunction(Value value);

  /// The constant that a part of `value` always is, or null.
  Attribute findConstant(Value value, unsigned part = 0);

private:
  using Part = std::pair<Value, unsigned>;

  /// Adds the parts that `of` is a copy of; false if it is computed.
  bool appendSources(Part of, SmallVectorImpl<Part> &sources);
  std::optional<Junction> getJunction(BlockArgument argument);
  std::optional<Junction> getJunction(OpResult result);

  /// Empty if the function may have other callers.
  ArrayRef<func::CallOp> getCalls(func::FuncOp function);

  SymbolTableCollection symbols;
  DenseMap<Operation *, std::vector<func::CallOp>> calls;
};

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_FOLD_PROVENANCE_H
