//===- Ops.h - The qops ops -------------------------------------*- C++ -*-===//

#ifndef QOPS_DIALECT_IR_OPS_H
#define QOPS_DIALECT_IR_OPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "qops/Dialect/IR/Geometry.h"
#include "qops/Dialect/IR/Quantization.h"
#include "qops/Dialect/IR/Types.h"

namespace mlir::qops {

LogicalResult verifyAttributeNames(Operation *op);

/// Refuses an attribute that is neither the op's own nor some dialect's, since
/// a misspelt one would leave its default in force.
template <typename Op>
struct KnownAttributes : OpTrait::TraitBase<Op, KnownAttributes> {
  static LogicalResult verifyTrait(Operation *op) {
    return verifyAttributeNames(op);
  }
};

} // namespace mlir::qops

#include "qops/Dialect/IR/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "qops/Dialect/IR/Ops.h.inc"

namespace mlir::qops {

/// Whether no other op would check the run-time parameters of the first operand
/// of `op`, which then has to stay even if it changes nothing.
bool isOnlyCheckOfInput(Operation *op);

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_OPS_H
