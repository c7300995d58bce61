//===- Types.h - The qops dialect, its types and enumerations ---*- C++ -*-===//

#ifndef QOPS_DIALECT_IR_TYPES_H
#define QOPS_DIALECT_IR_TYPES_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

#include "qops/Dialect/IR/Dialect.h.inc"
#include "qops/Dialect/IR/Enums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "qops/Dialect/IR/Types.h.inc"

#endif // QOPS_DIALECT_IR_TYPES_H
