//===- InputRow.h - A row of a tile's input ---------------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_INPUTROW_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_INPUTROW_H

#include "mlir/IR/Value.h"

namespace mlir::qops {

/// Where a row of the input starts, in a flat buffer.
struct InputRow {
  Value buffer;
  int64_t offset;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_DIRECT_INPUTROW_H
