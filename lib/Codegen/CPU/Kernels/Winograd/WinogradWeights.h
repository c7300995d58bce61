//===- WinogradWeights.h - Filters in Winograd's domain ---------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADWEIGHTS_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADWEIGHTS_H

#include "Codegen/CPU/Pack/CenteredWeights.h"
#include "WinogradSchedule.h"

namespace mlir::qops {

/// `G g G'` of each filter, in the order `[sample][panel][point][input /
/// 2][column][2]`; the tensor's shape may differ. Padding inputs and columns
/// are zero.
Value packWinogradWeights(TensorBuilder &b, const Contraction &c,
                          const CenteredWeights &centered,
                          const WinogradSchedule &schedule);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADWEIGHTS_H
