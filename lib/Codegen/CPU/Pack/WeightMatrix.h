//===- WeightMatrix.h - Constant weights, as words --------------*- C++ -*-===//
//
// A word is the weights of one column for one step: usually four bytes, two
// 16-bit values or one float. A panel is a few vectors of columns, so for every
// element type, packing is a transposition of words:
//
//   [batch][column][step]   =>   [batch][panel][step][column in the panel]
//
// A large matrix is gathered from its constant a few columns at a time, to
// avoid one more full copy of the weights.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_PACK_WEIGHTMATRIX_H
#define QOPS_LIB_CODEGEN_CPU_PACK_WEIGHTMATRIX_H

#include "Codegen/CPU/MatrixProduct.h"
#include "qops/Packing/SafeGroups.h"
#include "qops/Target/CpuTarget.h"

#include <functional>

namespace mlir::qops {

class WeightMatrix {
public:
  /// Whether all that goes into the matrix is constant.
  static bool isAvailable(const MatrixProduct &contraction,
                          DotOperands operands);

  /// A few columns of synthetic `U8S8` weights, distributed like trained ones,
  /// to choose a schedule for weights that are not known yet.
  static WeightMatrix getTypical(const MatrixProduct &contraction,
                                 const DotInstruction &dot);

  /// `f16` or else `bf16`, if the weights are packed as that, or are `f32`
  /// constants that it holds exactly; otherwise null.
  static Type findHalfType(const MatrixProduct &contraction);

  /// Bytes are converted to the signedness of `dot`, and `S16` weights have
  /// their zero point subtracted. Each tap's weights are padded with zeros to a
  /// multiple of `stepsAtOnce` steps.
  WeightMatrix(const MatrixProduct &contraction, const DotInstruction &dot,
               int64_t stepsAtOnce = 1);

  /// Whether bytes have had their zero point subtracted too. That suits a
  /// saturating instruction, which needs small weights.
  bool isCentered() const { return static_cast<bool>(gatherExcess); }

  /// The panels of all batches, each of `width` columns.
  int64_t countPanels(int64_t width) const;

  /// `[step][column]`, with zeros beyond the last column.
  std::vector<char> getPanel(int64_t panel, int64_t width) const;

  /// A panel of `U8S8` weights, for `SafeGroups`. Its data lasts until the
  /// matrix is next used.
  PanelView viewPanel(int64_t panel, int64_t width) const;

  /// Panels from `first` on, as many as are valid together.
  SmallVector<PanelView> viewPanels(int64_t first, int64_t width) const;

  /// The sum of each column of bytes.
  std::vector<int32_t> getColumnSums() const;

  /// Minus the dot product of the two halves of each column, of 16-bit weights.
  std::vector<int32_t> getColumnPairs() const;

private:
  WeightMatrix(const MatrixProduct &contraction, int64_t batches,
               int64_t columns, const DotInstruction &dot,
               int64_t stepsAtOnce = 1);

  /// Writes the words of one column, numbered through all batches.
  using Gather = std::function<void(int64_t column, char *words)>;

  int64_t getColumnBytes() const { return steps * dot->getStepBytes(); }

  /// Makes sure that `held` has these columns, and returns where they start.
  int64_t hold(int64_t first, int64_t count) const;

  const DotInstruction *dot;
  int64_t batches, columns, tapCount, contiguousLength, steps;
  Gather gather;
  /// Gathers the part of each centered weight that does not fit a byte.
  Gather gatherExcess;
  mutable struct {
    int64_t first = 0, count = 0;
    std::vector<char> words, excess;
  } held;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_PACK_WEIGHTMATRIX_H
