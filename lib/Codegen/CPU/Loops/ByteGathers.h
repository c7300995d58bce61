//===- ByteGathers.h - Lookups in a table of 256 bytes ----------*- C++ -*-===//
//
// A quantized sigmoid or SiLU is such a lookup. As one `vector.gather`, and not
// a load for each lane, it can become permutes of registers.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_LOOPS_BYTEGATHERS_H
#define QOPS_LIB_CODEGEN_CPU_LOOPS_BYTEGATHERS_H

#include "mlir/IR/Operation.h"

namespace mlir::qops {

constexpr int64_t kByteTableSize = 256;

/// Whether `buffer` is a dense vector of that many bytes.
bool isByteTable(Value buffer);

/// Joins the loads that `LaneEmitter` has made from such a table.
void formByteGathers(Operation *root);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_LOOPS_BYTEGATHERS_H
