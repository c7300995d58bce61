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
  int64_t getBits() const { return type ? type.getBits() : 32; }

  /// The real value at `column` of the row at `row`.
  Value read(ValueRange row, Value column);

  /// What is stored there, as an `f32`: a code, or the real value itself.
  Value readCode(ValueRange row, Value column);

  /// For codes narrower than a byte: the `i32` bit at which that of `column`
  /// starts, and the byte that holds it, as an `i32` too.
  Value getShift(Value column);
  Value readByte(ValueRange row, Value column);

  /// The scale and the bias of `row`; null for `f32`.
  std::pair<Value, Value> readParameters(ValueRange row);

private:
  Value readPart(size_t part, ValueRange row, Value column);
  Value readTrailerWord(ValueRange row, int64_t offset);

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
