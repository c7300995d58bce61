//===- TransposeKernel.h - Transposes, a square tile at a time --*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_LOOPS_TRANSPOSEKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_LOOPS_TRANSPOSEKERNEL_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qops/Builders/TensorBuilder.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Emits the loops of `op`, which is on buffers, if it is a transpose whose
/// rows on both sides may hold a tile. Otherwise emits nothing. `emitLoops` is
/// for the calls in which rows of `?` length are too short.
LogicalResult emitTransposeKernel(TensorBuilder &b, linalg::GenericOp op,
                                  const CpuTarget &target,
                                  function_ref<void()> emitLoops);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_LOOPS_TRANSPOSEKERNEL_H
