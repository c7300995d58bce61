//===- RowOp.h - An op that can run on a few rows of an image ---*- C++ -*-===//
//
// An image is a buffer whose first two dimensions are the batch and the row. A
// band is some neighbouring rows of one sample.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_BANDS_ROWOP_H
#define QOPS_LIB_CODEGEN_CPU_BANDS_ROWOP_H

#include "qops/Builders/TensorBuilder.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Row `r` of a result needs `extent` rows from `r * stride - before`, as far
/// as the image has them.
struct RowWindow {
  bool operator==(const RowWindow &other) const {
    return std::tie(stride, extent, before) ==
           std::tie(other.stride, other.extent, other.before);
  }
  int64_t countRows(int64_t results) const {
    return (results - 1) * stride + extent;
  }

  int64_t stride = 1, extent = 1, before = 0;
};

struct RowUse {
  /// What the op names, and the image of which that is all or some channels.
  Value buffer, image;
  RowWindow window;
  /// An operand of the op, or of a load in its body.
  OpOperand *operand;
};

/// Some rows of an image, in a buffer of their own or as a view.
struct BandBuffer {
  Value buffer, firstRow;
};

/// A direct or depthwise kernel, or a linalg op, on images of static size.
class RowOp {
public:
  static std::optional<RowOp> match(Operation *op);

  Operation *getOp() const { return op; }
  bool isContraction() const;
  const RowUse &getOutput() const { return uses.back(); }
  /// The output is the last.
  ArrayRef<RowUse> getUses() const { return uses; }

  /// Whether `emitBand` can do without a copy of the rows that `use` needs.
  bool canView(const RowUse &use) const;
  /// For the whole op.
  double estimateCycles(const CpuTarget &target) const;

  /// `height` rows of one sample from `firstRow`, of the image of `use`.
  Value view(TensorBuilder &b, const RowUse &use, Value sample, Value firstRow,
             int64_t height) const;

  /// Emits a copy of the op that computes one band. `bands` has one for each
  /// use; a load in the body whose band has no buffer reads the whole image.
  void emitBand(TensorBuilder &b, Value sample,
                ArrayRef<BandBuffer> bands) const;

private:
  explicit RowOp(Operation *op) : op(op) {}

  LogicalResult addUse(OpOperand &operand, RowWindow window);
  LogicalResult addOperand(OpOperand &operand, ArrayRef<AffineExpr> indices,
                           ArrayRef<int64_t> loopSizes, int64_t halo = 0);
  LogicalResult matchContraction();
  LogicalResult matchLinalg();

  Operation *op;
  SmallVector<RowUse> uses;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_BANDS_ROWOP_H
