//===- PackOperands.h - A kernel's operands ---------------------*- C++ -*-===//
//
// A kernel sums raw products, so zero points are handled outside it. They are
// subtracted from 16-bit operands beforehand. Bytes are shifted by 128 if the
// instruction needs the other signedness, and the accumulators start from the
// correction terms of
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

/// Reports a packed input that is too short for the kernel's last load.
LogicalResult verifyInputRoom(const MatrixProduct &c, const Panels &panels);

/// The result's `tables` are `groupStarts` and `slotOffsets` of
/// `PackedWeights`.
PackedOperands packOperands(TensorBuilder &b, const MatrixProduct &c,
                            const Panels &panels);

/// For a kernel that reads the weights as they are. If `dot` takes bytes, that
/// kernel subtracts the result's `inputZeroPoint`, which must be a scalar.
PackedOperands packOnlyInput(TensorBuilder &b, const MatrixProduct &c,
                             const DotInstruction &dot);

/// `size` elements of the dense `buffer`, from `offset`.
Value getFlatView(TensorBuilder &b, Value buffer, Value offset, Value size);

/// All of the dense `buffer`, in rank 1.
Value getFlatView(TensorBuilder &b, Value buffer);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_PACK_PACKOPERANDS_H
