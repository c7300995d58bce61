//===- SubChannel.cpp - Upstream's sub-channel type -----------------------===//

#include "qops/Dialect/IR/SubChannel.h"

#include "qops/Dialect/IR/Geometry.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

/// Stands in for a block that spans a whole dimension, or is too long.
constexpr int64_t kUsualBlock = 32;

std::optional<SubChannelTensor> SubChannelTensor::of(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  auto element =
      tensor ? dyn_cast<SubChannelType>(tensor.getElementType()) : nullptr;
  if (!element)
    return std::nullopt;
  return SubChannelTensor(tensor, element);
}

int64_t SubChannelTensor::getBlockSize(int64_t dim) const {
  for (auto [quantized, size] : element.getBlockSizeInfo())
    if (quantized == dim)
      return size;
  return std::max<int64_t>(type.getDimSize(dim), 1);
}

LogicalResult
SubChannelTensor::verify(function_ref<InFlightDiagnostic()> emitError) const {
  unsigned bits = element.getStorageTypeIntegralWidth();
  if (!isa<IntegerType>(element.getStorageType()) ||
      !llvm::is_contained({2U, 4U, 8U}, bits))
    return emitError() << "has sub-channel codes of type "
                       << element.getStorageType()
                       << ", expected integers of 2, 4 or 8 bits";
  if (!isa_and_present<Float32Type, Float16Type, BFloat16Type>(
          element.getExpressedType()))
    return emitError() << "has sub-channel scales of type "
                       << element.getExpressedType()
                       << ", expected f32, f16 or bf16";
  if (!type.hasStaticShape())
    return emitError() << "is sub-channel with dimensions "
                       << formatShape(type.getShape())
                       << ", expected static ones";
  for (int32_t dim : element.getQuantizedDimensions())
    if (dim >= type.getRank())
      return emitError() << "has blocks along axis " << dim
                         << ", expected an axis below its rank, "
                         << type.getRank();

  SmallVector<int64_t> counts;
  for (auto [dim, size] : llvm::enumerate(type.getShape()))
    counts.push_back(llvm::divideCeilSigned(size, getBlockSize(dim)));
  ArrayRef<int64_t> given = element.getScales().getType().getShape();
  if (given != ArrayRef(counts))
    return emitError() << "has scales of dimensions " << formatShape(given)
                       << ", expected " << formatShape(counts)
                       << " for its block sizes";
  return success();
}

BlockedType SubChannelTensor::getBlockedType(bool isTransposed) const {
  int64_t axis = isTransposed ? 0 : type.getRank() - 1;
  int64_t block = getBlockSize(axis);
  bool fits = block % BlockedType::kBlockMultiple == 0;
  if (!fits && block < type.getDimSize(axis))
    return {};
  if (!fits || block > BlockedType::kLargestBlock)
    block = fits ? std::gcd(block, kUsualBlock) : kUsualBlock;

  unsigned bits = element.getStorageTypeIntegralWidth();
  uint64_t middle = element.isSigned() ? 0 : uint64_t(1) << (bits - 1);
  bool hasZeroPoints =
      llvm::any_of(element.getZeroPoints().getValues<APInt>(),
                   [&](const APInt &zeroPoint) { return zeroPoint != middle; });
  return BlockedType::get(type.getContext(), bits, element.isSigned(), block,
                          cast<FloatType>(element.getExpressedType()),
                          hasZeroPoints, isTransposed);
}
