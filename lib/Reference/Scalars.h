//===- Scalars.h - Scalars, and the arith and math ops on them --*- C++ -*-===//

#ifndef QOPS_LIB_REFERENCE_SCALARS_H
#define QOPS_LIB_REFERENCE_SCALARS_H

#include "mlir/IR/Operation.h"
#include "qops/Reference/Tensor.h"

#include <functional>

namespace mlir::qops::reference {

/// A scalar of any type: the bits that it is stored as, zero-extended.
using Bits = uint64_t;

/// Whether the interpreter has a form for values of `type`.
bool canHold(Type type);

/// The builtin type that the elements of `value`'s first part have.
Type getStoredType(Value value);

/// The width of an integer, index or float type.
unsigned getBitWidth(Type type);

Bits loadElement(const Tensor &tensor, int64_t position);
void storeElement(Tensor &tensor, int64_t position, Bits bits);
void fillElements(Tensor &tensor, Bits bits);

/// An element of a tensor of signed integers.
int64_t loadInteger(const Tensor &tensor, int64_t position);

/// The bits of an integer or float attribute.
Bits getBits(Attribute scalar);

/// Between a float of `type` and a double, which holds any of them.
double decodeFloat(Bits bits, Type type);
Bits encodeFloat(double value, Type type);

/// Computes one result of an elementwise op from its operands; none for a
/// division by zero.
using ScalarKernel = std::function<std::optional<Bits>(ArrayRef<Bits>)>;

/// A kernel for each result of `op`, or none if it is not a known elementwise
/// op.
SmallVector<ScalarKernel, 1> getScalarKernels(Operation *op);

} // namespace mlir::qops::reference

#endif // QOPS_LIB_REFERENCE_SCALARS_H
