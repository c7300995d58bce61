//===- Attention.h - The operands and sizes of an attention -----*- C++ -*-===//
//
// One view of `qops.attention` and `qkernel.attention`, on tensors or buffers.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_ATTENTION_H
#define QOPS_DIALECT_IR_ATTENTION_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace mlir::qops {

/// The keys that have a softmax of their own, before such blocks are merged.
constexpr int64_t kKeyBlock = 64;

/// Kernels keep a block of heads on the stack.
constexpr int64_t kLargestHeadSize = 1024;

/// An offset further from 0 hides the same keys as this one, to which a
/// position can be added without overflow.
constexpr int64_t kLargestOffset = int64_t(1) << 60;

/// A value of rank 4 with a vector of features for each sample, head and
/// position. The heads may come before or after the positions.
struct Heads {
  ShapedType getType() const { return cast<ShapedType>(value.getType()); }
  int64_t getPositionAxis() const { return 3 - headAxis; }

  int64_t getBatch() const { return getType().getDimSize(0); }
  int64_t getCount() const { return getType().getDimSize(headAxis); }
  int64_t getLength() const { return getType().getDimSize(getPositionAxis()); }
  int64_t getWidth() const { return getType().getDimSize(3); }

  /// Four sizes or indices, in the order of the value's dimensions.
  template <typename T>
  SmallVector<T> arrange(T sample, T head, T position, T feature) const {
    if (headAxis == 1)
      return {sample, head, position, feature};
    return {sample, position, head, feature};
  }

  Value value;
  int64_t headAxis = 1;
  /// For `i8` codes: their scales, which broadcast.
  Value scales = nullptr;
};

struct Attention {
  /// `output` is the result of `op`, or the buffer that stands for it.
  template <typename Op>
  static Attention of(Op op, Value output) {
    ArrayRef<int64_t> axes = op.getHeadAxes();
    Attention a{{op.getQueries(), axes[0]},
                {op.getKeys(), axes[1], op.getKeyScales()},
                {op.getValues(), axes[2], op.getValueScales()},
                {output, axes[3]},
                op.getMask(),
                op.getLengths(),
                op.getOffsets(),
                op.getSinks(),
                op.getScale().convertToFloat(),
                op.getCausal()};
    if (IntegerAttr window = op.getWindowAttr())
      a.window = window.getInt();
    if (std::optional<APFloat> softcap = op.getSoftcap())
      a.softcap = softcap->convertToFloat();
    return a;
  }

  /// How many heads of queries share one of keys.
  int64_t getGroupSize() const { return queries.getCount() / keys.getCount(); }

  /// Reports on `op` what its types and attributes show to be wrong.
  LogicalResult verify(Operation *op) const;

  Heads queries, keys, values, result;
  /// Each may be null.
  Value mask, lengths, offsets, sinks;
  float scale;
  bool isCausal;
  std::optional<int64_t> window = std::nullopt;
  std::optional<float> softcap = std::nullopt;
};

/// Checks what `Attention::of` takes on trust.
LogicalResult verifyHeadAxes(Operation *op, ArrayRef<int64_t> axes);

/// Checks the operands of a `qops.rotary`.
LogicalResult verifyRotary(Operation *op, const Heads &input, Value cos,
                           Value sin, Value positions);

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_ATTENTION_H
