//===- SecondKernels.h - Two kernels for one op with `?` sizes --*- C++ -*-===//
//
// Where no kernel suits every value of a `?` size, an op gets a second one, and
// each call takes the one that the cost model prefers:
//
//                                 scf.if (the image is large)
//   contract %padded        =>      contract %padded, schedule winograd
//     schedule winograd           else
//                                   contract (pad %x), schedule direct
//
// A library's workspace for one batch size must serve all smaller ones. So the
// choice depends on the batch only if the second kernel needs less memory.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_SECONDKERNELS_H
#define QOPS_LIB_CODEGEN_CPU_SECONDKERNELS_H

#include "Codegen/Common/Ranking.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Does nothing if one kernel will do. `c` has the first schedule of `ranked`.
void addSecondKernel(const Contraction &c, ArrayRef<RankedSchedule> ranked,
                     const CpuTarget &target);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_SECONDKERNELS_H
