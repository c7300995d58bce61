//===- BlockRows.h - A blocked tensor in host memory ------------*- C++ -*-===//

#ifndef QOPS_REFERENCE_BLOCKROWS_H
#define QOPS_REFERENCE_BLOCKROWS_H

#include "qops/Dialect/IR/Types.h"
#include "qops/Numerics/Blocks.h"
#include "qops/Reference/Tensor.h"

namespace mlir::qops {

/// The parts of a `!qops.blocked` tensor, as rows of `depth` elements. Those of
/// a `transposed` one are its columns.
class BlockRows {
public:
  BlockRows(BlockedType type, int64_t depth, ArrayRef<Tensor> parts);

  /// Rows of zero bytes for a tensor of `type`, whose shape is static.
  static llvm::Expected<BlockRows> allocate(RankedTensorType type);

  ArrayRef<Tensor> getParts() const { return parts; }
  const numerics::BlockCodec &getCodec() const { return codec; }
  int64_t getCount() const;
  int64_t getBlocks() const { return blocks; }
  /// The elements of a row with its padding.
  int64_t getPaddedDepth() const { return blocks * blockSize; }

  numerics::BlockParams getParams(int64_t row, int64_t block) const;
  void setParams(int64_t row, int64_t block, numerics::BlockParams params);

  /// Each code is set only once.
  void setCode(int64_t row, int64_t column, int code);

  /// `q - z` for each element of `row` and of its padding, where it is 0.
  void center(int64_t row, MutableArrayRef<int16_t> centered) const;

  /// One of the ways of `BlockCodec` to pick a block's parameters.
  using Picker = numerics::BlockParams (numerics::BlockCodec::*)(const float *,
                                                                 size_t) const;

  /// These take one row of `reals`, whose shape is that of the blocked tensor.
  void quantize(int64_t row, ArrayRef<float> reals, Picker pick);
  void dequantize(int64_t row, MutableArrayRef<float> reals) const;

private:
  /// Where the element is in the tensor as it is shaped.
  int64_t getPosition(int64_t row, int64_t column) const;

  SmallVector<Tensor, 3> parts;
  numerics::BlockCodec codec;
  int64_t depth, blockSize, blocks, rowBytes;
  bool isTransposed;
};

} // namespace mlir::qops

#endif // QOPS_REFERENCE_BLOCKROWS_H
