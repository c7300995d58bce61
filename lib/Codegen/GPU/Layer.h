//===- Layer.h - A contraction, as selection and tuning see it --*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_LAYER_H
#define QOPS_LIB_CODEGEN_GPU_LAYER_H

#include "Codegen/Common/LoadTime.h"
#include "Codegen/Common/Ranking.h"
#include "Kernels/Gemm.h"

namespace mlir::qops {

/// The numbers of rows that one kernel is chosen for.
struct RowRange {
  int64_t first = 0, last = INT64_MAX;
  /// The size of each loop in a typical call.
  SmallVector<int64_t> sample;
};

class GpuLayer {
public:
  struct Options {
    CudaChip chip;
    bool dp4a = false, reorderSums = false;
  };

  /// None if no kernel can run `op`.
  static std::optional<GpuLayer> match(qkernel::ContractOp op,
                                       const Options &options,
                                       const LoadTimeAnalysis &loadTime);

  const Gemm &getGemm() const { return gemm; }
  bool hasPreparedWeights() const { return isPrepared; }

  /// From the most rows to the fewest. Static rows are one range.
  SmallVector<RowRange> getRanges() const;

  /// What the cost model chooses from, the best first. `larger` is the choice
  /// for the range before, if any, whose packed operands these can share.
  SmallVector<RankedSchedule> rank(const RowRange &range,
                                   qkernel::ScheduleAttr larger) const;

  /// What a measurement chooses from. It starts as `rank` does, and all of it
  /// gives the same bits.
  SmallVector<RankedSchedule> rankForTuning(const RowRange &range,
                                            qkernel::ScheduleAttr larger) const;

  /// The key of a tuning file: what the choice depends on, in a line of text.
  std::string describe(const RowRange &range) const;

private:
  GpuLayer(Gemm gemm, const Options &options, bool isPrepared);

  SmallVector<int64_t> getSample(int64_t rows) const;
  /// Drops what cannot share the operands of `larger`.
  void keepSharing(SmallVector<RankedSchedule> &ranked,
                   qkernel::ScheduleAttr larger) const;

  Gemm gemm;
  Options options;
  bool isPrepared;
  KernelFamilies families;
  SmallVector<RankedSchedule> schedules;
  /// For the `mma.sync` schedules that `rankForTuning` adds on `sm_90a`.
  mutable std::unique_ptr<KernelFamily> mmaFamily;
};

/// The schedule of `ranked` that is called `name`; or null.
const RankedSchedule *findByName(const Contraction &c,
                                 ArrayRef<RankedSchedule> ranked,
                                 StringRef name);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_LAYER_H
