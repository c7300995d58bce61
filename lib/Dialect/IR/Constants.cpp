//===- Constants.cpp - Constant tensors as raw bytes ----------------------===//

#include "qops/Dialect/IR/Constants.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Limits.h"

using namespace mlir;
using namespace mlir::qops;

/// Up to this size a constant is a `dense` attribute, which people and upstream
/// folders can read.
constexpr size_t kLargestDenseBytes = 16384;

std::optional<ConstantData> ConstantData::of(Attribute attribute) {
  auto elements = dyn_cast_if_present<ElementsAttr>(attribute);
  if (!elements || !elements.getElementType().isIntOrFloat())
    return std::nullopt;
  unsigned bits = elements.getElementType().getIntOrFloatBitWidth();
  if (bits < 8 || !llvm::isPowerOf2_32(bits))
    return std::nullopt;
  size_t width = bits / 8;
  size_t size = multiplyKnownSizes(elements.getShapedType().getShape(), width);

  ConstantData data;
  if (size == 0)
    return data;
  if (auto dense = dyn_cast<DenseIntOrFPElementsAttr>(attribute)) {
    data.borrowed = dense.getRawData();
    if (dense.isSplat()) {
      if (size > kLargestSplatBytes)
        return std::nullopt;
      data.owned = data.borrowed.vec();
      data.owned.resize(size);
      for (size_t done = width; done < size; done *= 2)
        std::memcpy(&data.owned[done], data.owned.data(),
                    std::min(done, size - done));
      return data;
    }
  } else if (auto resource = dyn_cast<DenseResourceElementsAttr>(attribute)) {
    data.borrowed = resource.getData();
  }
  if (data.borrowed.size() != size)
    return std::nullopt;
  if (!llvm::isAddrAligned(llvm::Align(width), data.borrowed.data()))
    data.owned = data.borrowed.vec();
  return data;
}

std::optional<ConstantData> ConstantData::of(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  while (isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  ElementsAttr attribute;
  if (!type || !matchPattern(value, m_Constant(&attribute)))
    return std::nullopt;
  // Casts through `?` can claim sizes that the data does not have.
  if (type.hasStaticShape() &&
      type.getNumElements() != attribute.getNumElements())
    return std::nullopt;
  return of(attribute);
}

TypedAttr qops::getConstantAttr(RankedTensorType type, ArrayRef<char> bytes,
                                StringRef name) {
  if (bytes.size() <= kLargestDenseBytes)
    return cast<TypedAttr>(DenseElementsAttr::getFromRawBuffer(type, bytes));
  return DenseResourceElementsAttr::get(
      type, name,
      HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes, /*align=*/64));
}
