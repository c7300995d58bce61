//===- BlockRows.cpp - A blocked tensor in host memory --------------------===//

#include "qops/Reference/BlockRows.h"

#include "qops/Dialect/IR/Quantization.h"

using namespace mlir;
using namespace mlir::qops;
using numerics::BlockParams;

static std::optional<numerics::HalfFloat> getHalfFormat(Type type) {
  if (type.isF32())
    return std::nullopt;
  return type.isF16() ? numerics::kF16 : numerics::kBF16;
}

BlockRows::BlockRows(BlockedType type, int64_t depth, ArrayRef<Tensor> parts)
    : parts(parts),
      codec{type.getBits(), type.getIsSigned(), type.getHasZeroPoints(),
            getHalfFormat(type.getScaleType())},
      depth(depth), blockSize(type.getBlockSize()),
      blocks(type.countBlocks(depth)), rowBytes(blocks * type.getBlockBytes()),
      isTransposed(type.getIsTransposed()) {}

llvm::Expected<BlockRows> BlockRows::allocate(RankedTensorType type) {
  SmallVector<Tensor, 3> parts;
  for (Type part : getPartTypes(type)) {
    auto shaped = cast<ShapedType>(part);
    if (llvm::Error error =
            Tensor::allocate(shaped.getElementType(), shaped.getShape())
                .moveInto(parts.emplace_back()))
      return error;
  }
  auto blocked = cast<BlockedType>(type.getElementType());
  return BlockRows(blocked, type.getDimSize(blocked.getAxis(type.getRank())),
                   parts);
}

int64_t BlockRows::getCount() const {
  return llvm::product_of(parts.front().getShape().drop_back());
}

int64_t BlockRows::getPosition(int64_t row, int64_t column) const {
  return isTransposed ? column * parts.front().getShape()[0] + row
                      : row * depth + column;
}

BlockParams BlockRows::getParams(int64_t row, int64_t block) const {
  int64_t i = row * blocks + block;
  return {codec.scaleFormat
              ? codec.scaleFormat->decode(parts[1].getElements<uint16_t>()[i])
              : parts[1].getElements<float>()[i],
          codec.hasZeroPoints ? codec.decode(parts[2].getElements<uint8_t>()[i])
                              : codec.getMiddle()};
}

void BlockRows::setParams(int64_t row, int64_t block, BlockParams params) {
  int64_t i = row * blocks + block;
  if (codec.scaleFormat)
    parts[1].getMutableElements<uint16_t>()[i] =
        codec.scaleFormat->encode(params.scale);
  else
    parts[1].getMutableElements<float>()[i] = params.scale;
  if (codec.hasZeroPoints)
    parts[2].getMutableElements<uint8_t>()[i] = params.zeroPoint;
}

void BlockRows::setCode(int64_t row, int64_t column, int code) {
  codec.insert(code, column,
               parts[0].getMutableElements<uint8_t>().data() + row * rowBytes);
}

void BlockRows::center(int64_t row, MutableArrayRef<int16_t> centered) const {
  const uint8_t *bytes =
      parts[0].getElements<uint8_t>().data() + row * rowBytes;
  for (int64_t block : llvm::seq(blocks))
    codec.center(bytes + block * blockSize * codec.bits / 8, blockSize,
                 getParams(row, block).zeroPoint, &centered[block * blockSize]);
  llvm::fill(centered.drop_front(depth), 0);
}

void BlockRows::quantize(int64_t row, ArrayRef<float> reals, Picker pick) {
  std::vector<float> values(getPaddedDepth());
  for (int64_t column : llvm::seq(depth))
    values[column] = reals[getPosition(row, column)];
  for (int64_t block : llvm::seq(blocks)) {
    int64_t first = block * blockSize;
    BlockParams params = (codec.*pick)(&values[first], blockSize);
    setParams(row, block, params);
    for (int64_t column : llvm::seq(first, first + blockSize))
      setCode(row, column, codec.quantize(values[column], params));
  }
}

void BlockRows::dequantize(int64_t row, MutableArrayRef<float> reals) const {
  std::vector<int16_t> centered(getPaddedDepth());
  center(row, centered);
  for (int64_t block : llvm::seq(blocks)) {
    float scale = getParams(row, block).scale;
    int64_t first = block * blockSize;
    for (int64_t column : llvm::seq(first, std::min(first + blockSize, depth)))
      reals[getPosition(row, column)] =
          static_cast<float>(centered[column]) * scale;
  }
}
