//===- ConstantValues.h - Host tensors as constants in the IR ---*- C++ -*-===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_CONSTANTVALUES_H
#define QOPS_LIB_DIALECT_TRANSFORMS_CONSTANTVALUES_H

#include "mlir/IR/Builders.h"
#include "qops/Reference/Tensor.h"

namespace mlir::qops {

/// `constant` as a value of the builtin `type`, which may have `?` sizes.
Value createConstant(ImplicitLocOpBuilder &b, Type type, TypedAttr constant);

/// A constant of any type, with a copy of `parts`, which conform to its own. A
/// resource that this makes is called `name`.
Value createConstant(ImplicitLocOpBuilder &b, Type type, ArrayRef<Tensor> parts,
                     StringRef name);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_CONSTANTVALUES_H
