//===- EmulatedFma.h - Fused multiply-adds on SSE2 --------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_EMULATEDFMA_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_EMULATEDFMA_H

#include "mlir/IR/Operation.h"

namespace mlir::qops {

/// Computes each `math.fma` on vectors of `f32` exactly, in `f64`. LLVM would
/// call `fmaf` for each lane.
void emulateFmas(Operation *root);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_EMULATEDFMA_H
