//===- AttentionKernels.h - Attention on a CPU ------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_ATTENTION_ATTENTIONKERNELS_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_ATTENTION_ATTENTIONKERNELS_H

#include "Codegen/Common/AttentionView.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Gives each `qkernel.attention` in `root` a schedule.
LogicalResult scheduleCpuAttentions(Operation *root, const CpuTarget &target);

/// Replaces each by loops of tasks.
LogicalResult emitCpuAttentions(Operation *root);

/// The most sums that a tile may keep in registers.
int64_t getMostSums(const CpuTarget &target);

/// Whether the sums of `scalars` times `vectors` stay in registers.
bool doesTileFit(int64_t scalars, int64_t vectors, const CpuTarget &target);

/// Prefetches `count` features from `first`. They may run on into the next
/// positions, or past the end of the buffer: a prefetch never faults.
void prefetchFeatures(ScalarBuilder &b, const Heads &heads, Value sample,
                      Value head, Value position, Value first, int64_t count);

void emitManyRowsKernel(AttentionView &view, const CpuTarget &target,
                        qkernel::AttentionTileAttr schedule);
void emitFewRowsKernels(AttentionView &view, const CpuTarget &target,
                        Value partials);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_ATTENTION_ATTENTIONKERNELS_H
