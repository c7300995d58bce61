//===- OpRun.h - Neighbouring ops that may occur many times -----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_OPRUN_H
#define QOPS_LIB_CODEGEN_COMMON_OPRUN_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::qops {

/// Ops that follow each other in a block. Runs of the same form differ only in
/// their locations, in their inputs, and in how their checks' messages start.
class OpRun {
public:
  /// Whether a use of a constant could as well be one of an argument. The value
  /// of any other constant is part of the form.
  using MayVary = function_ref<bool(OpOperand &)>;

  OpRun(ArrayRef<Operation *> ops, MayVary mayVary);

  ArrayRef<Operation *> getOps() const { return ops; }
  ArrayRef<uintptr_t> getForm() const { return form; }

  /// The uses, at any depth, of values from outside.
  ArrayRef<OpOperand *> getInputs() const { return inputs; }

private:
  void describe(Operation *op, DenseMap<Value, uintptr_t> &numbers,
                MayVary mayVary);

  SmallVector<Operation *, 1> ops;
  std::vector<uintptr_t> form;
  SmallVector<OpOperand *> inputs;
};

using EqualRuns = SmallVector<const OpRun *>;

/// The sets of two or more of `runs` that have one form.
SmallVector<EqualRuns> findEqualRuns(ArrayRef<OpRun> runs);

/// Whether `op` gives the same value anywhere in any function.
bool isConstantOrGlobal(Operation *op);

/// Replaces each of `runs` by a call of one new `qops.shared` function, and
/// returns the calls. Changes nothing if some value cannot be passed.
SmallVector<func::CallOp> shareRuns(const EqualRuns &runs, StringRef name,
                                    SymbolTable &symbols);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_OPRUN_H
