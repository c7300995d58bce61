//===- ResultWriter.h - What a contraction does with its sums ---*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_RESULTWRITER_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_RESULTWRITER_H

#include "Codegen/CPU/Pack/PackOperands.h"
#include "Codegen/Common/LaneEmitter.h"

namespace mlir::qops {

/// Neighbouring columns of the result, at one position of the outer loops.
struct Columns {
  ArrayRef<Value> outer;
  Value first;
  int64_t width = 0;
  /// The columns that exist, if that is known only at run time.
  Value mask;
};

/// One column of the result, with a row in each of `width` lanes.
struct ColumnOfRows {
  ArrayRef<Value> outer;
  Lanes rows;
  int64_t width = 0, column = 0;
};

/// Initializes a kernel's accumulators, and runs its epilogue. Rows are
/// numbered by one flat index over all the row loops.
class ResultWriter {
public:
  /// `sizes` are those of the loops.
  ResultWriter(TensorBuilder &b, const MatrixProduct &c, ArrayRef<Value> sizes,
               ArrayRef<Term> terms, Value output);

  /// The sum of the terms that are the same for all rows; null for none.
  Value sumColumnTerms(const Columns &columns);

  /// `start`, unless it is null, plus the other terms.
  Value addRowTerms(Value start, const Columns &columns, Value row);

  /// Runs the epilogue on `sums`, `[row][vector]`, and stores the results.
  void finishRows(const Columns &columns, ArrayRef<Value> rows,
                  ArrayRef<Value> sums);

  /// The sum of all terms, and the epilogue, for a kernel with rows in lanes.
  Value sumTerms(const ColumnOfRows &place);
  void finishColumn(const ColumnOfRows &place, Value sums);

private:
  Access byFlatRow(Access access);
  SmallVector<Lanes> getPosition(const Columns &columns, Value row);
  SmallVector<Lanes> getPosition(const ColumnOfRows &place);
  void finishTogether(const Columns &columns, ArrayRef<Value> rows,
                      ArrayRef<Value> sums);

  TensorBuilder &b;
  const MatrixProduct &c;
  ArrayRef<Value> sizes;
  SmallVector<Term> columnTerms, rowTerms;
  Epilogue epilogue;
  Access output;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_RESULTWRITER_H
