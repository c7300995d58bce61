//===- GroupedSteps.h - Steps of a saturating instruction -------*- C++ -*-===//
//
// qops/Packing/GroupPanel.h sorts a panel's steps into groups that cannot
// saturate. Each kind of group gets a loop, and tables say how long it is and
// where each step reads the input:
//
//   for each kind of group:
//     for each group of that kind:
//       sums += widen(dot(x[offset a], wa) + dot(x[offset b] ^ mask, wb))
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_GROUPEDSTEPS_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_GROUPEDSTEPS_H

#include "DirectSchedule.h"
#include "InputRow.h"

namespace mlir::qops {

/// The flat buffers of `PackedWeights`.
struct GroupedWeights {
  Value data, groupStarts, slotOffsets;
};

/// What flips take from the sums of the panel's first `columns`. It is a scalar
/// for one column.
Value loadFlippedSums(ScalarBuilder &b, const DirectSchedule &schedule,
                      const GroupedWeights &weights, Value panel,
                      int64_t columns);

/// A tile that is number `number` of the `count` that meet a panel in turn.
struct TileOfPanel {
  Value panel, number;
  int64_t count;
};

/// Adds all the steps of the panel to `sums`, which are `[row][vector]`.
SmallVector<Value> emitGroupedSteps(ScalarBuilder &b,
                                    const DirectSchedule &schedule,
                                    const GroupedWeights &weights,
                                    const TileOfPanel &tile,
                                    ArrayRef<InputRow> rows, ValueRange sums);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_GROUPEDSTEPS_H
