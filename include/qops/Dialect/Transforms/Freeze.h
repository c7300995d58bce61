//===- Freeze.h - Binding inputs to constants -------------------*- C++ -*-===//

#ifndef QOPS_DIALECT_TRANSFORMS_FREEZE_H
#define QOPS_DIALECT_TRANSFORMS_FREEZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qops/Reference/Tensor.h"

#include <map>

namespace mlir::qops {

/// What `--qops-freeze` does, with tensors in memory, which are copied. Inputs
/// are numbered from 0 as they cross the function boundary, so a dynamic
/// argument counts as three. The others keep their order. On an error, nothing
/// has changed.
llvm::Error freezeInputs(func::FuncOp function,
                         const std::map<unsigned, Tensor> &values);

} // namespace mlir::qops

#endif // QOPS_DIALECT_TRANSFORMS_FREEZE_H
