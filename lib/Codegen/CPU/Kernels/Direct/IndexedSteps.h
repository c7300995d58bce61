//===- IndexedSteps.h - Steps whose input is in registers -------*- C++ -*-===//
//
// Arm's instructions can take their input from one lane of a register. So each
// row is loaded once for several steps, where x86 broadcasts it for each:
//
//   x = load row[0:16]
//   sums += sdot(x[0:4], w0);  sums += sdot(x[4:8], w1);  ...
//
// `smmla` multiplies two rows by two columns. For the loop over K, the
// accumulators of rows `a` and `b` therefore swap halves:
//
//   a0 a1 a2 a3        a0 a1 b0 b1
//   b0 b1 b2 b3   =>   a2 a3 b2 b3
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_INDEXEDSTEPS_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_INDEXEDSTEPS_H

#include "DirectSchedule.h"
#include "InputRow.h"

namespace mlir::qops {

/// Rearranges a tile's accumulators, `[row][vector]`, into the layout that
/// `dot` uses. An odd last row is paired with itself.
SmallVector<Value> pairRows(ScalarBuilder &b, const DotInstruction &dot,
                            SmallVector<Value> sums, int64_t height);

/// The inverse of `pairRows`.
SmallVector<Value> unpairRows(ScalarBuilder &b, const DotInstruction &dot,
                              SmallVector<Value> sums, int64_t height);

/// Adds `count` steps to paired `sums`, from `offset` in each row and from
/// `firstStep` in the flat `weights`.
SmallVector<Value> emitIndexedSteps(ScalarBuilder &b,
                                    const DirectSchedule &schedule,
                                    ArrayRef<InputRow> rows, Value offset,
                                    Value weights, Value firstStep, Value count,
                                    ValueRange sums);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_INDEXEDSTEPS_H
