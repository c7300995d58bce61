//===- DirectSchedule.h - The tiles of a direct kernel ----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_DIRECTSCHEDULE_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_DIRECTSCHEDULE_H

#include "Codegen/CPU/MatrixProduct.h"
#include "Codegen/CPU/Pack/Panels.h"
#include "Codegen/CPU/Pack/WeightMatrix.h"

namespace mlir::qops {

/// A tile is `rows` by `vectors` accumulator registers.
struct DirectSchedule : Panels {
  /// Such as "contract_6x64_vpdpbusd"; the kernel's symbol.
  std::string getName() const;

  /// Whether the tile fits, if need be with a few vectors of weights in memory.
  bool fitsRegisters(const CpuTarget &target) const;

  /// The registers that a tile leaves for the weights and masks of a group of
  /// `slots`. The others stay memory operands.
  int64_t countOperandRegisters(int64_t height, int64_t width,
                                int64_t slots) const;

  /// The rows that share one run of the epilogue.
  int64_t getRowsPerEpilogue() const {
    return std::max<int64_t>(4 / vectors, 1);
  }

  /// Whether the steps of `dot` may be paired, given constant weights.
  bool canPair(const MatrixProduct &c) const;

  /// Whether `overlaps` may be set for this tile.
  bool canOverlap(const MatrixProduct &c, const CpuTarget &target) const;

  int64_t rows = 0;
  /// A task is one panel by this many rows, a multiple of `rows`. A long task
  /// is cut into parts, which threads can share.
  int64_t rowsPerTask = 0;
  int64_t cyclesPerTile = 0;
  /// The vector registers of the target.
  int64_t registers = 0;
  /// Whether tasks of enough tiles prefetch the next panel.
  bool prefetches = false;
  /// Whether the weights exceed L2, on a core that waits long for them. It then
  /// pays to prefetch with few tiles too, and to open pages early.
  bool waitsForWeights = false;
  /// Whether the weights are read once, and from memory.
  bool streamsWeights = false;
  /// Whether each tile's epilogue runs between the products of the next.
  bool overlaps = false;
};

/// Fills in what follows from the tile and the target: `registers`,
/// `prefetches`, `streamsWeights`, and `cyclesPerTile` if that is 0.
void completeSchedule(DirectSchedule &schedule, const MatrixProduct &c,
                      const CpuTarget &target);

/// Lists the schedules of one contraction, and estimates their cycles.
class DirectModel {
public:
  DirectModel(const MatrixProduct &c, const CpuTarget &target)
      : c(c), target(target) {}

  const MatrixProduct &getProduct() const { return c; }
  void setForAnyBatch(bool isForAnyBatch) { c.isForAnyBatch = isForAnyBatch; }

  /// Every instruction that applies, with every tile that fits the registers.
  SmallVector<DirectSchedule> listSchedules();

  /// The cycles for one element of the result.
  double estimateCycles(const DirectSchedule &schedule);

  /// The work along `k` of one tile, on average.
  struct Steps {
    double count = 0;
    /// For a saturating instruction, the shares of steps that end a group, and
    /// that have a mask.
    double groupsPerStep = 0, flipsPerStep = 0;
  };

private:
  void addTiles(const DotInstruction &dot, SmallVector<DirectSchedule> &all);
  Steps getSteps(const DirectSchedule &schedule);

  MatrixProduct c;
  const CpuTarget &target;
  /// For a saturating instruction: the weights, and the steps that a sample of
  /// them takes, cached by the tile's vectors, the group size and `flips`.
  std::optional<WeightMatrix> weights;
  DenseMap<std::tuple<int64_t, int64_t, int64_t>, Steps> samples;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_DIRECTSCHEDULE_H
