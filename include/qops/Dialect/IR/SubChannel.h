//===- SubChannel.h - Upstream's sub-channel type ---------------*- C++ -*-===//
//
// `!quant.uniform<u4:f32:{0:1, 1:32}, {...}>` has its parameters in the type,
// and blocks of any shape. Ops take it where `!qops.blocked` can hold the same
// values, and `--qops-pack-sub-channel` then rewrites it to that.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_SUBCHANNEL_H
#define QOPS_DIALECT_IR_SUBCHANNEL_H

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "qops/Dialect/IR/Types.h"

namespace mlir::qops {

using SubChannelType = quant::UniformQuantizedSubChannelType;

/// A tensor of a sub-channel type, which `verify` has accepted.
class SubChannelTensor {
public:
  /// None if `type` is no ranked tensor of a sub-channel type.
  static std::optional<SubChannelTensor> of(Type type);

  /// Checks that the storage and the expressed type are supported, and that the
  /// parameters fit the shape. `emitError` starts a sentence with its subject.
  LogicalResult verify(function_ref<InFlightDiagnostic()> emitError) const;

  SubChannelType getElementType() const { return element; }

  /// How many elements along `dim` share their parameters.
  int64_t getBlockSize(int64_t dim) const;

  /// The type that holds these values in blocks along the last dimension, or
  /// along the first if `isTransposed`; null if the blocks there do not fit.
  BlockedType getBlockedType(bool isTransposed) const;

private:
  SubChannelTensor(RankedTensorType type, SubChannelType element)
      : type(type), element(element) {}

  RankedTensorType type;
  SubChannelType element;
};

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_SUBCHANNEL_H
