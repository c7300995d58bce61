//===- DirectSchedule.h - The tiles of a direct kernel ----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_DIRECTSCHEDULE_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_DIRECTSCHEDULE_H

#include "Codegen/CPU/MatrixProduct.h"
#include "Codegen/CPU/Pack/Panels.h"
#include "Codegen/CPU/Pack/WeightMatrix.h"

namespace mlir::qops {

/// Groups of three need more registers, and so a lower tile, which on Zen 3
/// costs as much as they save.
constexpr int64_t kMaxGroupSize = 2;

/// A tile is `rows` by `vectors` registers of sums.
struct DirectSchedule : Panels {
  /// Such as "contract_6x64_vpdpbusd"; the kernel's symbol.
  std::string getName() const;

  /// Whether the tile fits, if need be with one vector of weights in memory.
  bool fitsRegisters(const CpuTarget &target) const;

  int64_t rows = 0;
  /// A task is one panel by this many rows, a multiple of `rows`. Threads can
  /// share a long one, in parts.
  int64_t rowsPerTask = 0;
  int64_t cyclesPerTile = 0;
  /// Whether a full group is one register short, and leaves a vector of weights
  /// in memory.
  bool rereadsWeights = false;
  /// Whether tasks of enough tiles prefetch the next panel.
  bool prefetches = false;
};

/// Fills in what follows from the tile: `rereadsWeights`, `prefetches`, and
/// `cyclesPerTile` if that is 0.
void completeSchedule(DirectSchedule &schedule, const MatrixProduct &c,
                      const CpuTarget &target);

/// Lists and prices the schedules of one contraction.
class DirectModel {
public:
  DirectModel(const MatrixProduct &c, const CpuTarget &target)
      : c(c), target(target) {}

  const MatrixProduct &getProduct() const { return c; }
  void setForAnyBatch(bool isForAnyBatch) { c.isForAnyBatch = isForAnyBatch; }

  /// Every instruction that applies, with every tile that fits the registers.
  SmallVector<DirectSchedule> listSchedules();

  /// For one element of the result.
  double estimateCycles(const DirectSchedule &schedule);

  /// The work along `k` of one tile, on average.
  struct Steps {
    double count = 0;
    /// For a saturating instruction, the share of steps that end a group.
    double groupsPerStep = 0;
  };

private:
  void addTiles(const DotInstruction &dot, SmallVector<DirectSchedule> &all);
  Steps getSteps(const DirectSchedule &schedule);

  MatrixProduct c;
  const CpuTarget &target;
  /// For an instruction that saturates: the weights, and the steps that a
  /// sample of them takes, by the vectors and the group size.
  std::optional<WeightMatrix> weights;
  DenseMap<std::pair<int64_t, int64_t>, Steps> samples;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_DIRECTSCHEDULE_H
