//===- SmallImages.h - A second kernel for a `?` image ----------*- C++ -*-===//
//
// Winograd's weights are up to 8 times as large as a direct kernel's, and it
// takes whole groups of tiles. On a small image that is many times slower. So
// where the height or the width is `?`, the conv gets both kernels, and each
// call compares their estimates:
//
//                                 scf.if (Winograd takes fewer cycles)
//   contract %padded        =>      contract %padded, schedule winograd
//     schedule winograd           else
//                                   contract (pad %x), schedule direct
//
// A `?` batch takes no part, so that a library's workspace for one batch size
// serves all smaller ones.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_SMALLIMAGES_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_SMALLIMAGES_H

#include "Codegen/Common/Ranking.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Does nothing unless `c` is such a conv. It has the first schedule of
/// `ranked`.
void addSmallImageKernel(const Contraction &c, ArrayRef<RankedSchedule> ranked,
                         const CpuTarget &target);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_WINOGRAD_SMALLIMAGES_H
