//===- GroupPanel.h - Weights that cannot saturate 16 bits --------*- C -*-===//
//
// `vpmaddubsw` multiplies unsigned input bytes by signed weights, and adds each
// pair of products into a 16-bit lane, with saturation. Inputs are at most 255,
// and 255 * 128 < 2^15. So a lane is exact for every input if the positive
// weights that reach it add up to at most 128, and the negative ones to at
// least -128. When the weights are known, they can be arranged so, in two
// steps.
//
// 1. Cut a panel, which is the weights of a few output columns, into slots. A
//    slot is the operand of one instruction: the weights of four adjacent
//    inputs, in every column. It may start at any input. Where two adjacent
//    weights are too large together, the second moves to the next slot:
//
//      weights            10 -20 100 60   5 -7   9
//      slot at input 0   [10 -20|100  0]
//      slot at input 3              [60   5|-7   9]
//
// 2. Sort the slots into groups that together stay within the limit. A kernel
//    adds a group's results in 16 bits, and widens them once. Most trained
//    weights are small, so groups usually save more than the extra slots cost.
//
// Both steps can also flip inputs. `255 - x` is one `xor`, and
//
//   x w = (255 - x) (-w) + 255 w
//
// so a mask lets each weight of a slot take the sign that has room in its lane.
// That is cheaper than another slot or another widening. It matters where a
// column is short, because its typical weight is then close to its largest.
//
// This is C and does not allocate, because libraries run it too.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_PACKING_GROUPPANEL_H
#define QOPS_PACKING_GROUPPANEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  kQopsSlotInputs = 4,
  /// The most that the weights of one sign may add up to in a 16-bit lane.
  kQopsLaneLimit = 128,
  kQopsLargestGroup = 3,
  kQopsMostFlipped = 2
};

typedef struct {
  /// A panel is padded with zeros to this many columns.
  int64_t width;
  /// The slots of the largest groups.
  int64_t groupSize;
  bool flips;
} QopsGrouping;

/// A group of so many slots, the last `flipped` of which have a mask.
typedef struct {
  int64_t slots, flipped;
} QopsGroupKind;

static inline int64_t qopsCountGroupKinds(QopsGrouping grouping) {
  return grouping.groupSize +
         (grouping.flips && grouping.groupSize > 1 ? kQopsMostFlipped : 0);
}

/// From the cheapest kind to the dearest: plain groups from the largest down to
/// pairs, then pairs with flips, then single slots. With flips, those all have
/// a mask, which saves the kernel a loop.
static inline QopsGroupKind qopsGetGroupKind(QopsGrouping grouping,
                                             int64_t number) {
  QopsGroupKind kind = {grouping.groupSize - number, 0};
  if (number == qopsCountGroupKinds(grouping) - 1) {
    kind.slots = 1;
    kind.flipped = grouping.flips;
  } else if (kind.slots < 2) {
    kind.flipped = 2 - kind.slots;
    kind.slots = 2;
  }
  return kind;
}

/// The weights of a few columns. A column is `runs` runs of `runLength`
/// weights. A run is a stretch of weights whose inputs are contiguous in
/// memory, such as the channels at one position of a convolution's window.
typedef struct {
  const int8_t *data;
  int64_t columns, columnStride;
  int64_t runs, runStride;
  /// At least `kQopsSlotInputs`.
  int64_t runLength;
  /// Null, or what to add to `data`, in the same layout. It is zero except for
  /// the few weights that do not fit a byte.
  const int8_t *excess;
} QopsPanel;

/// An upper bound on the slots of a run without `excess`: all but the first and
/// the last two cover at least two inputs.
static inline int64_t qopsGetMaxSlots(int64_t runLength) {
  return runLength / 2 + 3;
}

/// An upper bound on what step 2 makes of so many slots, in lines. A line is as
/// long as the weights of a slot; see `qopsGroupSlots`.
static inline int64_t qopsGetMaxLines(QopsGrouping grouping, int64_t slots) {
  return grouping.flips ? 2 * slots + 1 : slots;
}

/// A panel after step 1. The arrays lie in the scratch memory.
typedef struct {
  QopsGrouping grouping;
  int64_t count;
  /// The bytes that each slot has in `weights`, and in `loads`.
  int64_t slotBytes;
  int8_t *weights;
  /// For each lane, the sum of its positive weights, and the magnitude of the
  /// sum of its negative ones.
  uint8_t *loads;
  int64_t *inputs;
  /// Working memory: two numbers for each slot, and the bytes of one slot.
  int64_t *order, *kinds;
  uint8_t *capacity;
} QopsSlots;

/// Depends on the panel's runs, and on whether it has `excess`.
size_t qopsCountScratchBytes(const QopsPanel *panel, int64_t width);

/// Step 1.
QopsSlots qopsCutIntoSlots(const QopsPanel *panel, QopsGrouping grouping,
                           void *scratch);

/// Step 2. Writes the groups, kind after kind, from line `starts[0]` of the
/// outputs on. A group is a line for each slot, and then one for each mask.
/// With flips, the first line has the sum of `255 w` for each column, as an
/// `i32`.
///
///   weights   `[line][column][input]`
///   inputs    each slot's first input, as `run * runLength + position`, and 0
///             in the other lines
///   starts    from element 1: where the groups of each kind end
void qopsGroupSlots(const QopsSlots *slots, int8_t *weights, int64_t *inputs,
                    int64_t *starts);

#ifdef __cplusplus
}
#endif

#endif // QOPS_PACKING_GROUPPANEL_H
