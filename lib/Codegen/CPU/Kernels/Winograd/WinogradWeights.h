//===- WinogradWeights.h - Filters in Winograd's domain ---------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADWEIGHTS_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADWEIGHTS_H

#include "Codegen/CPU/Pack/CenteredWeights.h"
#include "WinogradSchedule.h"

namespace mlir::qops {

/// `G g G'` of each filter, as `[sample][panel][point][input / 2][column][2]`
/// in any shape. Spare inputs and columns are zero.
Value packWinogradWeights(TensorBuilder &b, const Contraction &c,
                          const CenteredWeights &centered,
                          const WinogradSchedule &schedule);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_WINOGRADWEIGHTS_H
