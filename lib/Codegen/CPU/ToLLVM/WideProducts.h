//===- WideProducts.h - Fixed-point multiplication on x86 -------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TOLLVM_WIDEPRODUCTS_H
#define QOPS_LIB_CODEGEN_CPU_TOLLVM_WIDEPRODUCTS_H

#include "mlir/IR/Operation.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// Rewrites each vector of 64-bit products of which 32 bits are kept.
void selectWideProducts(Operation *root, const CpuTarget &target);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TOLLVM_WIDEPRODUCTS_H
