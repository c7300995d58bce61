//===- Ops.h - The kernel dialect -------------------------------*- C++ -*-===//

#ifndef QOPS_DIALECT_KERNEL_OPS_H
#define QOPS_DIALECT_KERNEL_OPS_H

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/IR/DialectInterface.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "qops/Dialect/Kernel/Dialect.h.inc"
#include "qops/Dialect/Kernel/Enums.h.inc"
#include "qops/Dialect/Kernel/Interfaces.h.inc"

#define GET_ATTRDEF_CLASSES
#include "qops/Dialect/Kernel/Attributes.h.inc"

#define GET_OP_CLASSES
#include "qops/Dialect/Kernel/Ops.h.inc"

namespace mlir::qkernel {

/// Whether `op` may be in an epilogue, which runs on vectors, some of whose
/// lanes hold no result.
bool isAllowedInEpilogue(Operation *op);

/// Checks that the schedule of a contraction fits it. Only code generation
/// knows what each kernel needs, so it adds this interface to the dialect.
class ScheduleVerifier : public DialectInterface::Base<ScheduleVerifier> {
public:
  explicit ScheduleVerifier(Dialect *dialect) : Base(dialect) {}

  virtual LogicalResult verify(Operation *op, ScheduleAttr schedule) const = 0;
};

} // namespace mlir::qkernel

#endif // QOPS_DIALECT_KERNEL_OPS_H
