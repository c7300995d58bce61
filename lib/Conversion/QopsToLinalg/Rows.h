//===- Rows.h - The row-wise formats ----------------------------*- C++ -*-===//

#ifndef QOPS_LIB_CONVERSION_QOPSTOLINALG_ROWS_H
#define QOPS_LIB_CONVERSION_QOPSTOLINALG_ROWS_H

#include "OpLowering.h"

namespace mlir::qops {

/// A row-wise or `f32` operand, read one real element at a time.
class RowReader {
public:
  /// Checks that the parts of `value` fit together.
  RowReader(OpLowering &b, Value value);

  /// The sizes in elements, not bytes.
  const Sizes &getSizes() const { return sizes; }
  const Parts &getParts() const { return parts; }

  /// The real value at `column` of the row at `row`.
  Value read(ValueRange row, Value column);

private:
  Value readPart(size_t part, ValueRange row, Value column);
  Value readFusedParameter(ValueRange row, int64_t which);

  OpLowering &b;
  /// Null for `f32`.
  RowwiseType type;
  Parts parts;
  Sizes sizes;
  Value codeBytes;
};

/// The parts of `tensor`, quantized to `type`.
Parts quantizeRows(OpLowering &b, Value tensor, RowwiseType type);

} // namespace mlir::qops

#endif // QOPS_LIB_CONVERSION_QOPSTOLINALG_ROWS_H
