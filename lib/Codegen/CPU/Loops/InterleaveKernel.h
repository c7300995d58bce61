//===- InterleaveKernel.h - From a few planes to pixels ---------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_LOOPS_INTERLEAVEKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_LOOPS_INTERLEAVEKERNEL_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qops/Builders/TensorBuilder.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Emits a transpose whose rows are too short for a square tile. One that makes
/// a dimension of 2 to 4 the last, as from NCHW to NHWC for an RGB image, gets
/// a kernel. Any other op, or a copy of it with a size fixed, goes to
/// `emitLoops`.
void emitInterleaveKernel(TensorBuilder &b, linalg::GenericOp op,
                          const CpuTarget &target,
                          function_ref<void(linalg::GenericOp)> emitLoops);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_LOOPS_INTERLEAVEKERNEL_H
