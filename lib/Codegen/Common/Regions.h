//===- Regions.h - Queries on an op's regions -------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_REGIONS_H
#define QOPS_LIB_CODEGEN_COMMON_REGIONS_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::qops {

/// Whether `isWanted` is true of `root`, or of any op inside it.
bool anyOpIn(Operation *root, function_ref<bool(Operation *)> isWanted);

/// The operands of `op`, and the values from outside that its regions use.
SetVector<Value> getValuesUsedBy(Operation *op);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_REGIONS_H
