//===- InterleaveKernel.h - From a few planes to pixels ---------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_LOOPS_INTERLEAVEKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_LOOPS_INTERLEAVEKERNEL_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qops/Builders/TensorBuilder.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Emits `op` if it is a transpose that makes a static dimension of 2 to 4 the
/// last, as from NCHW to NHWC for an RGB image. It may also compute on each
/// element. Otherwise calls `emitLoops`.
void emitInterleaveKernel(TensorBuilder &b, linalg::GenericOp op,
                          const CpuTarget &target,
                          function_ref<void(linalg::GenericOp)> emitLoops);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_LOOPS_INTERLEAVEKERNEL_H
