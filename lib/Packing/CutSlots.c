//===- CutSlots.c - Step 1 of GroupPanel.h --------------------------------===//

#include "qops/Packing/GroupPanel.h"

static int64_t countMaxSlots(const QopsPanel *panel) {
  int64_t excessSlots = panel->excess ? panel->runLength : 0;
  return panel->runs * (qopsGetMaxSlots(panel->runLength) + excessSlots);
}

size_t qopsCountScratchBytes(const QopsPanel *panel, int64_t width) {
  size_t slotBytes = width * kQopsSlotInputs;
  return countMaxSlots(panel) * (3 * sizeof(int64_t) + 2 * slotBytes) +
         slotBytes + panel->runLength;
}

/// Sets `saturates[i]` if, in any column, weights `i` and `i + 1` of the run
/// are too large to share a lane. Flipping one mends any pair but two of -128,
/// which has no opposite in a byte.
static void findSaturatingPairs(const QopsPanel *panel, const int8_t *run,
                                bool flips, uint8_t *restrict saturates) {
  int16_t limit = flips ? 2 * kQopsLaneLimit - 1 : kQopsLaneLimit;
  int64_t length = panel->runLength;
  __builtin_memset(saturates, 0, length);
  for (int64_t column = 0; column < panel->columns; ++column) {
    const int8_t *weights = run + column * panel->columnStride;
    for (int64_t i = 0; i + 1 < length; ++i) {
      int16_t sum = weights[i] + weights[i + 1];
      saturates[i] |= (sum > limit) | (sum < -limit);
    }
  }
}

/// Adds the slot whose inputs begin at `start`. It holds the weights of the
/// inputs `[first, end)`, and zeros for the others.
static void addSlot(QopsSlots *slots, const QopsPanel *panel, int64_t run,
                    int64_t start, int64_t first, int64_t end) {
  int64_t slot = slots->count++, bytes = slots->slotBytes;
  slots->inputs[slot] = run * panel->runLength + start;
  int8_t *restrict weights = slots->weights + slot * bytes;
  uint8_t *restrict loads = slots->loads + slot * bytes;
  __builtin_memset(weights, 0, bytes);
  const int8_t *source = panel->data + run * panel->runStride;
  int64_t columns = panel->columns, stride = panel->columnStride;
  for (int64_t input = first; input < end; ++input)
    for (int64_t column = 0; column < columns; ++column)
      weights[column * kQopsSlotInputs + input - start] =
          source[column * stride + input];
  for (int64_t pair = 0; pair < bytes; pair += 2) {
    int8_t a = weights[pair], b = weights[pair + 1];
    loads[pair] = (a > 0 ? a : 0) + (b > 0 ? b : 0);
    loads[pair + 1] = -(a < 0 ? a : 0) - (b < 0 ? b : 0);
  }
}

static bool isZeroInAllColumns(const QopsPanel *panel, const int8_t *weight) {
  for (int64_t column = 0; column < panel->columns; ++column)
    if (weight[column * panel->columnStride] != 0)
      return false;
  return true;
}

/// Covers a run with slots that cannot saturate by themselves. Greedily taking
/// the slot that reaches furthest gives the fewest.
static void coverRun(QopsSlots *slots, const QopsPanel *panel, int64_t run,
                     bool skipsZeros, uint8_t *saturates) {
  const int8_t *weights = panel->data + run * panel->runStride;
  findSaturatingPairs(panel, weights, slots->grouping.flips, saturates);
  int64_t lastStart = panel->runLength - kQopsSlotInputs;
  for (int64_t first = 0; first < panel->runLength;) {
    if (skipsZeros && isZeroInAllColumns(panel, weights + first)) {
      ++first;
      continue;
    }
    int64_t bestStart = 0, bestEnd = first;
    for (int64_t start = first < lastStart ? first : lastStart;
         start >= 0 && start + kQopsSlotInputs > bestEnd; --start) {
      int64_t end = start + kQopsSlotInputs;
      for (int64_t pair = end - 2; pair >= first; pair -= 2)
        if (saturates[pair])
          end = pair + 1;
      if (end > bestEnd) {
        bestStart = start;
        bestEnd = end;
      }
    }
    addSlot(slots, panel, run, bestStart, first, bestEnd);
    first = bestEnd;
  }
}

QopsSlots qopsCutIntoSlots(const QopsPanel *panel, QopsGrouping grouping,
                           void *scratch) {
  int64_t maxSlots = countMaxSlots(panel);
  QopsSlots slots = {.grouping = grouping,
                     .slotBytes = grouping.width * kQopsSlotInputs,
                     .inputs = scratch};
  slots.order = slots.inputs + maxSlots;
  slots.kinds = slots.order + maxSlots;
  slots.weights = (int8_t *)(slots.kinds + maxSlots);
  slots.loads = (uint8_t *)slots.weights + maxSlots * slots.slotBytes;
  slots.capacity = slots.loads + maxSlots * slots.slotBytes;
  uint8_t *saturates = slots.capacity + slots.slotBytes;

  QopsPanel excess = *panel;
  excess.data = panel->excess;
  for (int64_t run = 0; run < panel->runs; ++run) {
    coverRun(&slots, panel, run, /*skipsZeros=*/false, saturates);
    if (panel->excess)
      coverRun(&slots, &excess, run, /*skipsZeros=*/true, saturates);
  }
  return slots;
}
