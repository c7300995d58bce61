//===- MmaSums.h - A thread's accumulators on tensor cores ------*- C++ -*-===//
//
// `mma` and `wgmma` both leave their sums in fragments of 16 rows by 8 columns,
// of which a thread holds two neighbouring columns in each of two rows. The
// kernels permute the weights' columns, such that a thread's pairs from several
// fragments are a span of neighbouring results. With a span of 4:
//
//   fragment   0                        1
//   thread     0    1    2    3         0    1    2      3
//   columns    0 1  4 5  8 9  12 13     2 3  6 7  10 11  14 15
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_MMASUMS_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_MMASUMS_H

#include "GemmView.h"

namespace mlir::qops {

/// The threads that share a row of results, and each thread's accumulators in
/// one fragment.
constexpr int64_t kQuad = 4, kSumsPerMma = 4;

struct MmaSums {
  /// The `rows` of `down` fragments that are `step` apart, from the thread's
  /// `first` row.
  static SmallVector<Value> listRows(ScalarBuilder &b, Value first,
                                     int64_t down, int64_t step);

  /// Where fragment `j` of the `i`th row of fragments starts. That of `sum(x)`
  /// is number `across`.
  size_t getFragment(int64_t i, int64_t j) const {
    return (i * (across + rowSumFragments) + j) * kSumsPerMma;
  }
  /// The accumulator of `rows[row]`, for the thread's column number `place`.
  size_t getIndex(size_t row, int64_t place) const {
    return getFragment(static_cast<int64_t>(row / 2), place / 2) +
           2 * (row % 2) + place % 2;
  }

  SmallVector<Value> getInitial(GemmView &view) const;
  /// Runs the epilogue, and stores the results; see `GemmView::finish`.
  void finish(GemmView &view, ArrayRef<Value> sums, Value chunksSummed) const;

  /// The thread's two rows in each fragment down, and its first column.
  SmallVector<Value> rows;
  Value column;
  int64_t across, span, rowSumFragments;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_MMASUMS_H
