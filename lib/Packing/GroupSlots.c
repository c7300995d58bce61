//===- GroupSlots.c - Step 2 of GroupPanel.h ------------------------------===//
//
// This is bin packing in many dimensions, by first fit decreasing: a group
// starts from the heaviest slot that is left, and takes the cheapest kind for
// which there are partners, the heaviest ones first.
//
//===----------------------------------------------------------------------===//

#include "qops/Packing/GroupPanel.h"

/// Groups are formed within windows of this many slots. That bounds the search,
/// and keeps the inputs that a kernel revisits in the L1 cache.
enum { kWindow = 256 };

/// How many partners of a slot are tried in the search for a third, and in that
/// for signs.
enum { kMostSeconds = 4, kMostFlippedTries = 48 };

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

//===----------------------------------------------------------------------===//
// What fits
//===----------------------------------------------------------------------===//

static const uint8_t *getLoads(const QopsSlots *slots, int64_t slot) {
  return slots->loads + slot * slots->slotBytes;
}

/// Whether `slot` stays within `slots->capacity` in every lane.
static bool fits(const QopsSlots *slots, int64_t slot) {
  const uint8_t *load = getLoads(slots, slot), *capacity = slots->capacity;
  uint8_t overflow = 0;
  for (int64_t lane = 0; lane < slots->slotBytes; ++lane) {
    uint8_t larger = load[lane] > capacity[lane] ? load[lane] : capacity[lane];
    overflow |= larger - capacity[lane];
  }
  return !overflow;
}

/// Sets `slots->capacity` to what the first `count` of `group` leave.
static void setCapacity(const QopsSlots *slots, const int64_t *group,
                        int64_t count) {
  uint8_t *restrict capacity = slots->capacity;
  int64_t bytes = slots->slotBytes;
  __builtin_memset(capacity, kQopsLaneLimit, bytes);
  for (int64_t member = 0; member < count; ++member) {
    const uint8_t *restrict load = getLoads(slots, group[member]);
    for (int64_t lane = 0; lane < bytes; ++lane)
      capacity[lane] -= load[lane];
  }
}

static bool isSafeAlone(const QopsSlots *slots, int64_t slot) {
  setCapacity(slots, &slot, 0);
  return fits(slots, slot);
}

/// Chooses the signs of the flipped slots' weights in the lane at `byte`. Bit
/// `i` of the result is set if weight `i` of them is to be positive. Returns -1
/// if the lane saturates with any signs.
static int chooseSigns(const QopsSlots *slots, const int64_t *group,
                       QopsGroupKind kind, int64_t byte) {
  // The positive load for each choice of signs.
  int positive[1 << 2 * kQopsMostFlipped], choices = 1, total = 0;
  int64_t plain = kind.slots - kind.flipped;
  positive[0] = 0;
  for (int64_t member = 0; member < kind.slots; ++member) {
    const uint8_t *load = getLoads(slots, group[member]) + byte;
    total += load[0] + load[1];
    positive[0] += member < plain ? load[0] : 0;
  }
  if (total > 2 * kQopsLaneLimit)
    return -1;
  for (int64_t index = 0; index < 2 * kind.flipped; ++index, choices *= 2) {
    int weight =
        (int)slots->weights[group[plain + index / 2] * slots->slotBytes + byte +
                            index % 2];
    // -128 has no opposite in a byte, so it is priced out.
    int size = weight == INT8_MIN ? kQopsLaneLimit + 1 : __builtin_abs(weight);
    for (int choice = 0; choice < choices; ++choice)
      positive[choices + choice] = positive[choice] + size;
  }
  for (int choice = 0; choice < choices; ++choice)
    if (positive[choice] <= kQopsLaneLimit &&
        total - positive[choice] <= kQopsLaneLimit)
      return choice;
  return -1;
}

/// Whether two slots together have at most as much as both signs of each lane
/// can take. This is quick, and rules out most pairs that no signs can mend.
static bool mayFitFlipped(const QopsSlots *slots, int64_t first,
                          int64_t second) {
  const uint8_t *a = getLoads(slots, first), *b = getLoads(slots, second);
  int16_t largest = 0;
  for (int64_t byte = 0; byte < slots->slotBytes; byte += 2) {
    int16_t total = (int16_t)(a[byte] + a[byte + 1] + b[byte] + b[byte + 1]);
    largest = (int16_t)(total > largest ? total : largest);
  }
  return largest <= 2 * kQopsLaneLimit;
}

static bool fitsFlipped(const QopsSlots *slots, const int64_t *group,
                        QopsGroupKind kind) {
  if (kind.slots > kind.flipped && !isSafeAlone(slots, group[0]))
    return false;
  for (int64_t byte = 0; byte < slots->slotBytes; byte += 2)
    if (chooseSigns(slots, group, kind, byte) < 0)
      return false;
  return true;
}

//===----------------------------------------------------------------------===//
// Forming groups
//===----------------------------------------------------------------------===//

/// Adds slots to the `size` in `group`, until there are `wanted`. They come
/// from the first `count` of `pending`.
// NOLINTNEXTLINE(misc-no-recursion): as deep as a group is large.
static bool completePlain(const QopsSlots *slots, int64_t *group, int64_t size,
                          int64_t wanted, const int64_t *pending,
                          int64_t count) {
  if (size == wanted)
    return true;
  setCapacity(slots, group, size);
  for (int64_t tries = 0; count > 0 && tries < kMostSeconds;) {
    group[size] = pending[--count];
    if (!fits(slots, group[size]))
      continue;
    if (completePlain(slots, group, size + 1, wanted, pending, count))
      return true;
    ++tries;
    setCapacity(slots, group, size);
  }
  return false;
}

/// Fills `group` with `heaviest` and partners from `pending`, if there are any
/// that make a group of `kind`. Its flipped slots come last.
static bool findGroup(const QopsSlots *slots, QopsGroupKind kind,
                      int64_t heaviest, const int64_t *pending, int64_t count,
                      int64_t *group) {
  group[0] = heaviest;
  // Step 1 has seen to it that a slot fits by itself.
  if (kind.slots == 1)
    return true;
  if (kind.flipped == 0)
    return isSafeAlone(slots, heaviest) &&
           completePlain(slots, group, 1, kind.slots, pending, count);
  int64_t tries = 0;
  while (count-- > 0 && tries < kMostFlippedTries) {
    if (!mayFitFlipped(slots, heaviest, pending[count]))
      continue;
    ++tries;
    for (int place = 0; place < (kind.flipped == 1 ? 2 : 1); ++place) {
      group[place] = heaviest;
      group[1 - place] = pending[count];
      if (fitsFlipped(slots, group, kind))
        return true;
    }
  }
  return false;
}

/// Lists the slots `[begin, end)` group by group in `order`, each with the
/// number of its group's kind.
static void groupWindow(const QopsSlots *slots, int64_t begin, int64_t end) {
  int64_t pending[kWindow];
  sortByLoad(slots, begin, end, pending);
  while (begin < end) {
    int64_t *group = slots->order + begin, others = end - begin - 1, number = 0;
    while (!findGroup(slots, qopsGetGroupKind(slots->grouping, number),
                      pending[others], pending, others, group))
      ++number;
    int64_t size = qopsGetGroupKind(slots->grouping, number).slots;
    for (int64_t member = 0; member < size; ++member) {
      int64_t last = end - begin - 1, place = last;
      while (pending[place] != group[member])
        --place;
      __builtin_memmove(pending + place, pending + place + 1,
                        (last - place) * sizeof(int64_t));
      slots->kinds[begin++] = number;
    }
  }
}

//===----------------------------------------------------------------------===//
// Writing them
//===----------------------------------------------------------------------===//

/// Negates those of the group's `weights` whose signs do not fit, and writes
/// the masks after them. `255 w` of each is added to its column's `offsets`.
static void flipWeights(const QopsSlots *slots, const int64_t *group,
                        QopsGroupKind kind, int8_t *weights, int8_t *offsets) {
  int64_t bytes = slots->slotBytes;
  int8_t *flipped = weights + (kind.slots - kind.flipped) * bytes;
  int8_t *masks = weights + kind.slots * bytes;
  for (int64_t byte = 0; byte < bytes; byte += 2) {
    int signs = chooseSigns(slots, group, kind, byte);
    int8_t *column = offsets + byte / kQopsSlotInputs * sizeof(uint32_t);
    uint32_t offset;
    __builtin_memcpy(&offset, column, sizeof(offset));
    for (int64_t index = 0; index < 2 * kind.flipped; ++index) {
      int64_t place = index / 2 * bytes + byte + index % 2;
      int weight = (int)flipped[place];
      bool flips = signs >> index & 1 ? weight < 0 : weight > 0;
      masks[place] = (int8_t)-flips;
      flipped[place] = (int8_t)(flips ? -weight : weight);
      offset += flips ? UINT8_MAX * weight : 0;
    }
    __builtin_memcpy(column, &offset, sizeof(offset));
  }
}

void qopsGroupSlots(const QopsSlots *slots, int8_t *weights, int64_t *inputs,
                    int64_t *starts) {
  int64_t count = slots->count, bytes = slots->slotBytes;
  int64_t windows = (count + kWindow - 1) / kWindow;
  for (int64_t window = 0; window < windows; ++window)
    groupWindow(slots, window * count / windows,
                (window + 1) * count / windows);

  int64_t next = *starts;
  int8_t *offsets = weights + next * bytes;
  if (slots->grouping.flips) {
    __builtin_memset(offsets, 0, bytes);
    inputs[next++] = 0;
  }
  for (int64_t number = 0; number < qopsCountGroupKinds(slots->grouping);
       ++number) {
    QopsGroupKind kind = qopsGetGroupKind(slots->grouping, number);
    for (int64_t index = 0; index < count; ++index) {
      if (slots->kinds[index] != number)
        continue;
      const int64_t *group = slots->order + index;
      int8_t *groupWeights = weights + next * bytes;
      for (int64_t member = 0; member < kind.slots; ++member) {
        __builtin_memcpy(groupWeights + member * bytes,
                         slots->weights + group[member] * bytes, bytes);
        inputs[next++] = slots->inputs[group[member]];
      }
      if (kind.flipped > 0)
        flipWeights(slots, group, kind, groupWeights, offsets);
      for (int64_t mask = 0; mask < kind.flipped; ++mask)
        inputs[next++] = 0;
      index += kind.slots - 1;
    }
    *++starts = next;
  }
}
