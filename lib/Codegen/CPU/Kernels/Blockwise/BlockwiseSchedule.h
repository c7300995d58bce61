//===- BlockwiseSchedule.h - Tiles for a blocked product --------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_BLOCKWISE_BLOCKWISESCHEDULE_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_BLOCKWISE_BLOCKWISESCHEDULE_H

#include "Codegen/Common/BlockStages.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// A `#qkernel.blockwise` that fits its op and its target.
struct BlockwiseSchedule {
  int64_t getColumns() const { return vectors * lanes; }

  /// The vector instruction, and the one for AMX tiles if whole tiles use that.
  const DotInstruction *dot, *tileDot;
  int64_t lanes, vectors, rows, rowsPerTask;
};

/// The kernel's symbol, such as "blocks_12x32_vpdpbusd".
std::string getKernelName(qkernel::BlockwiseAttr schedule);

/// A `BlockKernelsLookup`.
std::unique_ptr<BlockKernels> lookupCpuBlockKernels(StringRef name,
                                                    Operation *op);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_BLOCKWISE_BLOCKWISESCHEDULE_H
