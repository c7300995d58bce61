//===- Ops.h - The qops ops -------------------------------------*- C++ -*-===//

#ifndef QOPS_DIALECT_IR_OPS_H
#define QOPS_DIALECT_IR_OPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "qops/Dialect/IR/Geometry.h"
#include "qops/Dialect/IR/Quantization.h"
#include "qops/Dialect/IR/Traits.h"
#include "qops/Dialect/IR/Types.h"

// What the interfaces' default methods call.
namespace mlir::qops::detail {

MutableArrayRef<OpOperand> getOperandsBeforeParams(Operation *op);

/// Sets an optional operand, or removes it if `value` is null.
void assignOptional(MutableOperandRange operand, Value value);

} // namespace mlir::qops::detail

#include "qops/Dialect/IR/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "qops/Dialect/IR/Ops.h.inc"

namespace mlir::qops {

/// Whether no other op would check the run-time parameters of the first operand
/// of `op`, which then has to stay even if it changes nothing.
bool isOnlyCheckOfInput(Operation *op);

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_OPS_H
