//===- SafeGroups.h - Weights that cannot saturate 16 bits ------*- C++ -*-===//
//
// `vpmaddubsw` multiplies unsigned input bytes by signed weights and adds
// neighbours in saturating 16 bits. Inputs are at most 255, and
// 255 * 128 < 2^15, so a 16-bit lane is exact for every input as long as the
// positive weights that reach it add up to at most 128, and the negative ones
// to at least -128. That holds across instructions too: the results of several
// can be added in 16 bits, and widened once.
//
// A quad is the weights of four neighbouring inputs for one panel of columns:
// one instruction for each vector. The order of a sum does not matter, so quads
// are sorted into groups that keep every lane within those limits. What does
// not fit is split off as a new, nearly empty quad over the same inputs:
//
//   inputs 0..3:  [100  60 | -5  9]      lane 0 would reach 160
//   inputs 4..7:  [-30   4 | 20 -7]
//
//   group 0:  inputs 0..3 [100  24 | -5  9]   inputs 4..7 [-30  4 | 20 -7]
//   group 1:  inputs 0..3 [  0  36 |  0  0]   ...
//
// Trained weights are bell-shaped, so few quads are split. Needs no LLVM.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_PACKING_SAFEGROUPS_H
#define QOPS_PACKING_SAFEGROUPS_H

#include <cstdint>
#include <vector>

namespace mlir::qops {

/// Quads in the order in which a kernel takes them, whole groups at a time.
struct GroupedQuads {
  /// `[slot][column][4]`.
  std::vector<int8_t> weights;
  /// For each slot, the quad whose inputs it multiplies.
  std::vector<int32_t> sources;
};

/// Sorts one panel, `[count][columns][4]`, into safe groups of `groupSize`
/// slots, and appends them to `result`.
void appendSafeGroups(const int8_t *quads, int64_t count, int64_t columns,
                      int64_t groupSize, GroupedQuads &result);

} // namespace mlir::qops

#endif // QOPS_PACKING_SAFEGROUPS_H
