//===- GroupWeights.c - Packing weights at run time -----------------------===//

#include "Runtime/Common/Libc.h"
#include "qops/Packing/GroupPanel.h"
#include "qops/Runtime/Cpu/Call.h"
#include "qops/Runtime/MemRef.h"

static void groupWeights(int64_t *matrix, QopsGrouping grouping,
                         int64_t *weights, int64_t *inputs, int64_t *starts) {
  int64_t width = grouping.width;
  enum { kBatch, kColumn, kRun, kInput, kRank };
  const int64_t *sizes = matrix + kQopsSizesWord, *strides = sizes + kRank;
  QopsPanel panel = {.columnStride = strides[kColumn],
                     .runs = sizes[kRun],
                     .runStride = strides[kRun],
                     .runLength = sizes[kInput]};
  size_t scratchBytes = qopsCountScratchBytes(&panel, width);
  void *scratch = malloc(scratchBytes);
  if (!scratch)
    qopsAbortCall(scratchBytes);

  const int8_t *source = (const int8_t *)qopsGetData(matrix, 1);
  int8_t *slotWeights = (int8_t *)qopsGetData(weights, 1);
  int64_t *slotInputs = (int64_t *)qopsGetData(inputs, sizeof(int64_t));
  int64_t *start = (int64_t *)qopsGetData(starts, sizeof(int64_t));
  *start = 0;
  for (int64_t batch = 0; batch < sizes[kBatch]; ++batch)
    for (int64_t column = 0; column < sizes[kColumn]; column += width) {
      int64_t columnsLeft = sizes[kColumn] - column;
      panel.data = source + batch * strides[kBatch] + column * strides[kColumn];
      panel.columns = columnsLeft < width ? columnsLeft : width;
      QopsSlots slots = qopsCutIntoSlots(&panel, grouping, scratch);
      qopsGroupSlots(&slots, slotWeights, slotInputs, start);
      start += qopsCountGroupKinds(grouping);
    }
  free(scratch);

  // Generated code turns every entry into an offset, even the unused ones.
  for (int64_t slot = *start; slot < inputs[kQopsSizesWord]; ++slot)
    slotInputs[slot] = 0;
}

// NOLINTBEGIN(readability-identifier-naming): upstream's lowering names them.

void _mlir_ciface_qopsGroupWeights(int64_t *matrix, int64_t width,
                                   int64_t groupSize, int64_t *weights,
                                   int64_t *inputs, int64_t *starts) {
  groupWeights(matrix, (QopsGrouping){width, groupSize, /*flips=*/false},
               weights, inputs, starts);
}

void _mlir_ciface_qopsGroupWeightsWithFlips(int64_t *matrix, int64_t width,
                                            int64_t groupSize, int64_t *weights,
                                            int64_t *inputs, int64_t *starts) {
  groupWeights(matrix, (QopsGrouping){width, groupSize, /*flips=*/true},
               weights, inputs, starts);
}

// NOLINTEND(readability-identifier-naming)
