//===- Panels.h - The shape of packed weights -------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_PACK_PANELS_H
#define QOPS_LIB_CODEGEN_CPU_PACK_PANELS_H

#include "qops/Packing/GroupPanel.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// How the direct and AMX kernels divide a matrix product. A panel is the
/// packed weights of a few vectors of columns, for all of K. A step is the part
/// of K that one dot-product instruction consumes.
struct Panels {
  /// The columns of a tile, and of a panel of packed weights.
  int64_t getColumns() const { return vectors * lanes; }

  /// The steps that go into a sum together.
  int64_t getStepsAtOnce() const { return isPaired ? 2 : groupSize; }

  QopsGrouping getGrouping() const { return {getColumns(), groupSize, flips}; }

  const DotInstruction *dot = nullptr;
  int64_t lanes = 0, vectors = 0;
  /// For a saturating instruction, how many of its results are added in 16 bits
  /// before they are widened; see qops/Packing/GroupPanel.h.
  int64_t groupSize = 1;
  /// For an AMX instruction, the steps that it does at once.
  int64_t stepsPerTile = 1;
  /// Whether `f32` weights are kept in 16 bits, and widened at each use.
  bool hasHalfWeights = false;
  /// Whether those are `bf16`, and not `f16`.
  bool areHalvesBFloat = false;
  /// Whether a step from each half of K share a product; see PairedProducts.h.
  bool isPaired = false;
  /// Whether groups may flip inputs; see qops/Packing/GroupPanel.h.
  bool flips = false;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_PACK_PANELS_H
