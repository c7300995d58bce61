//===- TargetOption.h - The `target` option of a pass -----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TARGETOPTION_H
#define QOPS_LIB_CODEGEN_CPU_TARGETOPTION_H

#include "mlir/IR/Operation.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// The target called `name`; an unknown one is reported on `op`.
inline FailureOr<CpuTarget> lookupTarget(StringRef name, Operation *op) {
  llvm::Expected<CpuTarget> target = CpuTarget::lookup(name);
  if (!target)
    return emitError(op->getLoc(), llvm::toString(target.takeError()));
  return std::move(*target);
}

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TARGETOPTION_H
