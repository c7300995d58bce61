//===- Scalars.cpp - The bits of scalars ----------------------------------===//

#include "Scalars.h"

#include "Strides.h"
#include "mlir/IR/TypeUtilities.h"
#include "qops/Dialect/IR/Quantization.h"
#include "qops/Numerics/HalfFloats.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

bool reference::canHold(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor && isa<ShapedType, DynamicType>(type))
    return false;
  Type element = getElementTypeOrSelf(type);
  int64_t rank = tensor ? tensor.getRank() : 0;
  if (std::optional<Quantization> q = Quantization::of(element))
    return !q->axis || (*q->axis >= 0 && *q->axis < rank);
  if (isa<RowwiseType>(element))
    return rank > 0;
  if (isa<BlockedType>(element))
    return getPartTypes(type).size() > 1;
  return Tensor::getElementSize(element) != 0;
}

Type reference::getStoredType(Value value) {
  if (std::optional<Quantization> q = Quantization::of(value.getType()))
    return getStorageType(value.getContext(), q->storage);
  return getElementTypeOrSelf(getPartTypes(value.getType()).front());
}

unsigned reference::getBitWidth(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

Bits reference::loadElement(const Tensor &tensor, int64_t position) {
  Bits bits = 0;
  visitWordType(tensor, [&](auto word) {
    bits = tensor.getElements<decltype(word)>()[position];
  });
  return bits;
}

void reference::storeElement(Tensor &tensor, int64_t position, Bits bits) {
  visitWordType(tensor, [&](auto word) {
    tensor.getMutableElements<decltype(word)>()[position] = bits;
  });
}

void reference::fillElements(Tensor &tensor, Bits bits) {
  visitWordType(tensor, [&](auto word) {
    llvm::fill(tensor.getMutableElements<decltype(word)>(), bits);
  });
}

int64_t reference::loadInteger(const Tensor &tensor, int64_t position) {
  return llvm::SignExtend64(loadElement(tensor, position),
                            getBitWidth(tensor.getElementType()));
}

Bits reference::getBits(Attribute scalar) {
  if (auto real = dyn_cast<FloatAttr>(scalar))
    return real.getValue().bitcastToAPInt().getZExtValue();
  return cast<IntegerAttr>(scalar).getValue().getZExtValue();
}

static numerics::HalfFloat getHalfFloat(Type type) {
  return type.isF16() ? numerics::kF16 : numerics::kBF16;
}

double reference::decodeFloat(Bits bits, Type type) {
  if (isa<Float32Type>(type))
    return llvm::bit_cast<float>(static_cast<uint32_t>(bits));
  if (isa<Float64Type>(type))
    return llvm::bit_cast<double>(bits);
  return getHalfFloat(type).decode(bits);
}

Bits reference::encodeFloat(double value, Type type) {
  if (isa<Float32Type>(type))
    return llvm::bit_cast<uint32_t>(static_cast<float>(value));
  if (isa<Float64Type>(type))
    return llvm::bit_cast<Bits>(value);
  return getHalfFloat(type).encode(value);
}
