//===- ShortTransposes.h - Transposes that fill no tile ---------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_LOOPS_SHORTTRANSPOSES_H
#define QOPS_LIB_CODEGEN_CPU_LOOPS_SHORTTRANSPOSES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qops/Builders/TensorBuilder.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Emits a transpose whose rows are too short for a square tile. A `?` length
/// of 1 or 4 gets the code that a static one would. Any other op, or a copy of
/// this one with that length fixed, goes to `emitLoops`.
void emitShortTranspose(TensorBuilder &b, linalg::GenericOp op,
                        const CpuTarget &target,
                        function_ref<void(linalg::GenericOp)> emitLoops);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_LOOPS_SHORTTRANSPOSES_H
