//===- PackOperands.h - A kernel's operands ---------------------*- C++ -*-===//
//
// A kernel sums raw products, so the zero points go elsewhere. 16-bit operands
// have them taken off. Bytes are moved into the ranges that the instruction
// wants, and the sums start from the rest of
//
//   sum((x - zx) * (w - zw)) = sum(x * w) - zx * sum(w) - zw * sum(x - zx)
//
// which is exact in wrapping 32 bits.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_PACK_PACKOPERANDS_H
#define QOPS_LIB_CODEGEN_CPU_PACK_PACKOPERANDS_H

#include "Codegen/Common/KernelFamily.h"
#include "PackWeights.h"

namespace mlir::qops {

PackedForm getPanelForm(const MatrixProduct &c, const Panels &panels);

/// Reports a packed input that ends before the last step of its last run does.
LogicalResult verifyInputRoom(const MatrixProduct &c, const Panels &panels);

/// The tables are those of `PackedWeights`, in its order.
PackedOperands packOperands(TensorBuilder &b, const MatrixProduct &c,
                            const Panels &panels);

/// `size` elements of the dense `buffer`, from `offset`.
Value getFlatView(TensorBuilder &b, Value buffer, Value offset, Value size);

/// All of the dense `buffer`, in rank 1.
Value getFlatView(TensorBuilder &b, Value buffer);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_PACK_PACKOPERANDS_H
