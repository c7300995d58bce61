//===- GroupPanel.c - Weights that cannot saturate 16 bits ----------------===//

#include "qops/Packing/GroupPanel.h"

#include <stdbool.h>

/// The most that the weights of one sign may add up to in a 16-bit lane.
enum { kLaneLimit = 128 };

/// Groups are formed within windows of this many slots. That bounds the search,
/// and keeps the inputs that a kernel revisits in the L1 cache.
enum { kWindow = 256 };

static int64_t countMaxSlots(const QopsPanel *panel) {
  int64_t excessSlots = panel->excess ? panel->runLength : 0;
  return panel->runs * (qopsGetMaxSlots(panel->runLength) + excessSlots);
}

size_t qopsCountScratchBytes(const QopsPanel *panel, int64_t width) {
  size_t slotBytes = width * kQopsSlotInputs;
  return countMaxSlots(panel) * (3 * sizeof(int64_t) + 2 * slotBytes) +
         slotBytes + panel->runLength;
}

//===----------------------------------------------------------------------===//
// Step 1: slots
//===----------------------------------------------------------------------===//

/// Sets `saturates[i]` if, in any column, weights `i` and `i + 1` of the run
/// are too large to share a lane.
static void findSaturatingPairs(const QopsPanel *panel, const int8_t *run,
                                uint8_t *restrict saturates) {
  int64_t length = panel->runLength;
  __builtin_memset(saturates, 0, length);
  for (int64_t column = 0; column < panel->columns; ++column) {
    const int8_t *weights = run + column * panel->columnStride;
    for (int64_t i = 0; i + 1 < length; ++i) {
      int16_t sum = weights[i] + weights[i + 1];
      saturates[i] |= (sum > kLaneLimit) | (sum < -kLaneLimit);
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
  findSaturatingPairs(panel, weights, saturates);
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

QopsSlots qopsCutIntoSlots(const QopsPanel *panel, int64_t width,
                           void *scratch) {
  int64_t maxSlots = countMaxSlots(panel);
  QopsSlots slots = {.slotBytes = width * kQopsSlotInputs, .inputs = scratch};
  slots.order = slots.inputs + maxSlots;
  slots.groupSizes = slots.order + maxSlots;
  slots.weights = (int8_t *)(slots.groupSizes + maxSlots);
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

//===----------------------------------------------------------------------===//
// Step 2: groups
//===----------------------------------------------------------------------===//

/// Fills `sorted` with the slots `[begin, end)`, from the lightest to the
/// heaviest. Loads are cubed, so that nearly full lanes count the most.
static void sortByLoad(const QopsSlots *slots, int64_t begin, int64_t end,
                       int64_t *restrict sorted) {
  int64_t count = end - begin, bytes = slots->slotBytes;
  // An insertion sort of keys that hold the slot's number in their low bits.
  for (int64_t index = 0; index < count; ++index) {
    const uint8_t *load = slots->loads + (begin + index) * bytes;
    int64_t key = 0;
    for (int64_t lane = 0; lane < bytes; ++lane)
      key += load[lane] * load[lane] * load[lane];
    key = key * kWindow + index;
    int64_t place = index;
    for (; place > 0 && sorted[place - 1] > key; --place)
      sorted[place] = sorted[place - 1];
    sorted[place] = key;
  }
  for (int64_t index = 0; index < count; ++index)
    sorted[index] = begin + sorted[index] % kWindow;
}

/// Subtracts `load` from `capacity` if it fits in every lane.
static bool tryToFit(const uint8_t *restrict load, uint8_t *restrict capacity,
                     int64_t lanes) {
  uint8_t overflow = 0;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    uint8_t larger = load[lane] > capacity[lane] ? load[lane] : capacity[lane];
    overflow |= larger - capacity[lane];
  }
  if (overflow)
    return false;
  for (int64_t lane = 0; lane < lanes; ++lane)
    capacity[lane] -= load[lane];
  return true;
}

/// Vector bin packing, first fit decreasing: a group starts from the heaviest
/// slot that is left, and adds the heaviest ones that fit. Lists the slots
/// `[begin, end)` group by group in `order`, each with its group's size.
static void groupWindow(const QopsSlots *slots, int64_t begin, int64_t end,
                        int64_t groupSize) {
  int64_t pending[kWindow], numPending = end - begin, bytes = slots->slotBytes;
  sortByLoad(slots, begin, end, pending);
  while (numPending > 0) {
    int64_t first = end - numPending, size = 0;
    __builtin_memset(slots->capacity, kLaneLimit, bytes);
    for (int64_t next = numPending - 1; next >= 0 && size < groupSize; --next) {
      int64_t slot = pending[next];
      if (!tryToFit(slots->loads + slot * bytes, slots->capacity, bytes))
        continue;
      slots->order[first + size++] = slot;
      --numPending;
      __builtin_memmove(pending + next, pending + next + 1,
                        (numPending - next) * sizeof(int64_t));
    }
    for (int64_t index = 0; index < size; ++index)
      slots->groupSizes[first + index] = size;
  }
}

void qopsGroupSlots(const QopsSlots *slots, int64_t groupSize, int8_t *weights,
                    int64_t *inputs, int64_t *starts) {
  int64_t count = slots->count, bytes = slots->slotBytes;
  int64_t windows = (count + kWindow - 1) / kWindow;
  for (int64_t window = 0; window < windows; ++window)
    groupWindow(slots, window * count / windows, (window + 1) * count / windows,
                groupSize);

  int64_t next = *starts;
  for (int64_t size = groupSize; size > 0; --size) {
    for (int64_t index = 0; index < count; ++index) {
      if (slots->groupSizes[index] != size)
        continue;
      int64_t slot = slots->order[index];
      __builtin_memcpy(weights + next * bytes, slots->weights + slot * bytes,
                       bytes);
      inputs[next++] = slots->inputs[slot];
    }
    *++starts = next;
  }
}
