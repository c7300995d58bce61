//===- WinogradSchedule.h - How a Winograd conv is tiled --------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADSCHEDULE_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADSCHEDULE_H

#include "Codegen/Common/Contraction.h"
#include "WinogradForms.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// The loops of a 3x3 conv in NHWC.
namespace winograd {
enum Loop : uint8_t {
  Batch,
  Row,
  Column,
  Output,
  TapRow,
  TapColumn,
  Input,
  LoopCount
};
} // namespace winograd

/// The parts of a conv's cycles.
struct WinogradCosts {
  /// For the products of a group with all panels, and for a tile's inputs.
  double perGroup = 0, perTile = 0;
  /// To load the weights, and to transform them if that happens on each call.
  double loading = 0, transforming = 0;
  /// Whether the loading overlaps with the products.
  bool overlaps = false;
};

/// The sums that are in registers together.
struct WinogradGroup {
  /// A wide panel takes fewer loads for each product, but 32 registers.
  static constexpr int64_t kNarrowVectors = 2, kWideVectors = 4;

  static WinogradGroup of(qkernel::WinogradAttr schedule,
                          const CpuTarget &target) {
    return {schedule.getRows(), schedule.getColumns() / target.getLanes(),
            schedule.getPaired()};
  }

  /// The most tiles whose sums fit the registers.
  int64_t getLargestSize(const CpuTarget &target) const;

  /// Tiles, and vectors of output channels.
  int64_t groupSize = 0, vectors = 0;
  bool isPaired = false;
};

struct WinogradSchedule : WinogradGroup {
  /// Whether `c` is a 3x3 conv of stride 1 whose sums cannot overflow, and
  /// `target` multiplies pairs of 16 bits.
  static bool canRun(const Contraction &c, const CpuTarget &target);

  /// Whether such a conv can take paired products; see PairedProducts.h.
  static bool canPair(const Contraction &c, const CpuTarget &target);

  /// All else follows from the form and the group.
  static WinogradSchedule get(const Contraction &c, const CpuTarget &target,
                              const WinogradForm &form, WinogradGroup group);

  /// Sets `groupsPerTask`, and what follows from it.
  void setGroupsPerTask(int64_t groups);

  /// Whether tile `slot` of a group takes paired products. Five in eight keep
  /// the pipes that multiply as busy as those that add. Without VNNI, pairing
  /// pays only with a single multiplier, and then for every tile.
  bool pairs(int64_t slot) const {
    auto count = [](int64_t slots) { return (5 * slots + 4) / 8; };
    return isPaired && (!dot->accumulates || count(slot + 1) > count(slot));
  }

  /// The columns of a panel.
  int64_t getWidth() const { return vectors * lanes; }
  /// The 16-bit inputs in a vector.
  int64_t getInputWidth() const { return 2 * lanes; }

  /// Such as "winograd4_6x16_vpmaddwd"; the kernel's symbol.
  std::string getName() const;

  const WinogradForm *form = nullptr;
  const DotInstruction *dot = nullptr;
  int64_t lanes = 0;
  /// A task is one panel by `groupsPerTask` groups, which threads can share.
  /// The inputs of `groupsPerSlab` groups are transformed at once, which bounds
  /// the memory that they take.
  int64_t groupsPerTask = 0, groupsPerSlab = 0;
  /// Either 1, or all of a task's groups if the weights are too large to stay
  /// in L2. They then take each point in turn, so that its weights are read
  /// once.
  int64_t groupsPerRun = 1;
  /// Whether a task is instead one group by every panel, and transforms that
  /// group's inputs itself, on its stack.
  bool keepsInputsInTask = false;
  /// See PanelPrefetcher.h.
  bool prefetches = false;
  /// For one group and one panel.
  int64_t groupCycles = 0;
  /// To transform one vector of a tile's inputs.
  int64_t inputCycles = 0;
  WinogradCosts costs = {};
  /// For one element of the result.
  double cyclesPerElement = 0;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADSCHEDULE_H
