//===- Signedness.h - How the bytes of a value are read ---------*- C++ -*-===//

#ifndef QOPS_DIALECT_IR_SIGNEDNESS_H
#define QOPS_DIALECT_IR_SIGNEDNESS_H

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "qops/Dialect/IR/Quantization.h"
#include "qops/Dialect/IR/Types.h"

namespace mlir::qops {

/// The sign of the 8-bit part of a value of `type`. Parts are signless; only
/// the whole knows.
inline IntegerType::SignednessSemantics getByteSignedness(Type type) {
  if (std::optional<Quantization> quantization = Quantization::of(type))
    return quantization->isSigned() ? IntegerType::Signed
                                    : IntegerType::Unsigned;
  Type element = getElementTypeOrSelf(type);
  if (isa<RowwiseType>(element))
    return IntegerType::Unsigned;
  if (auto blocked = dyn_cast<BlockedType>(element))
    return blocked.getIsSigned() ? IntegerType::Signed : IntegerType::Unsigned;
  if (auto uniform = dyn_cast<quant::QuantizedType>(element))
    return uniform.isSigned() ? IntegerType::Signed : IntegerType::Unsigned;
  auto integer = dyn_cast<IntegerType>(element);
  return integer ? integer.getSignedness() : IntegerType::Signless;
}

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_SIGNEDNESS_H
