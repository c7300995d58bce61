//===- ResultWriter.h - What a contraction does with its sums ---*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_RESULTWRITER_H
#define QOPS_LIB_CODEGEN_CPU_RESULTWRITER_H

#include "Codegen/Common/LaneEmitter.h"
#include "PackOperands.h"

namespace mlir::qops {

/// Neighbouring columns of the result, at one position of the outer loops.
struct Columns {
  ArrayRef<Value> outer;
  Value first;
  int64_t width = 0;
  /// Those that exist, where that is known only at run time.
  Value mask;
};

/// Rows are counted flat, over all the row loops.
class ResultWriter {
public:
  /// `epilogue` may be null. `sizes` are those of the loops.
  ResultWriter(TensorBuilder &b, const Contraction &c, ArrayRef<Value> sizes,
               ArrayRef<Term> terms, linalg::GenericOp epilogue);

  /// The sum of the terms that are the same for all rows; null for none.
  Value sumColumnTerms(const Columns &columns);

  /// `start`, unless it is null, plus the other terms.
  Value addRowTerms(Value start, const Columns &columns, Value row);

  /// Runs the epilogue on `sums`, `[row][vector]`, and stores what it makes.
  void finishRows(const Columns &columns, ArrayRef<Value> rows,
                  ArrayRef<Value> sums);

  Value adoptResult() { return b.adoptBuffer(result); }

private:
  Access byFlatRow(Access access);
  SmallVector<Lanes> getPosition(const Columns &columns, Value row);
  Value addTerms(Value start, ArrayRef<Term> terms, const Columns &columns,
                 Value row);
  void finishTogether(const Columns &columns, ArrayRef<Value> rows,
                      ArrayRef<Value> sums);

  TensorBuilder &b;
  const Contraction &c;
  ArrayRef<Value> sizes;
  linalg::GenericOp epilogue;

  SmallVector<Term> columnTerms, rowTerms;
  /// Those of the epilogue's inputs; null for the sums.
  SmallVector<Access> epilogueInputs;
  Access output;
  Value result;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_RESULTWRITER_H
