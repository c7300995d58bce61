//===- PairedProducts.h - Additions in place of products --------*- C++ -*-===//
//
// Winograd's other algorithm, for inner products, takes two steps `a` and `b`
// with one multiplication:
//
//   xa wa + xb wb = (xa + wb) (xb + wa) - xa xb - wa wb
//
// The sum of all `xa xb` is the same for each column, and that of `wa wb` for
// each tile, so both are computed apart. What is left takes three instructions
// for two, but on Zen the additions run on pipes that were idle.
//
// In a Winograd conv the sums fit 16 bits too, since the rows of B that are
// large meet those of G that are small. The worst point is a corner, with 14^2
// * 128 + 383.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_PAIREDPRODUCTS_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_PAIREDPRODUCTS_H

#include "qops/Builders/TensorBuilder.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// `sums + (xa + wb) (xb + wa)`, from the operands that `emitDot` would take
/// for two steps.
Value emitPairedDot(ScalarBuilder &b, const DotInstruction &dot,
                    ArrayRef<Value> x, ArrayRef<Value> w, Value sums);

/// Minus the sum of `wa wb`, as a flat `[panel][point][column]`. `packed` are
/// Winograd's weights for so many `inputs`, in panels of `width` columns.
Value sumWeightPairs(TensorBuilder &b, Value packed, int64_t inputs,
                     int64_t width);

/// Adds `xa xb` of the vector of inputs `even` to the even lanes of `sums`, and
/// that of `odd` to the odd ones.
Value addInputPairs(ScalarBuilder &b, const DotInstruction &dot, Value even,
                    Value odd, Value sums);

/// The totals of the even and of the odd lanes of `sums`, as a vector of two.
Value totalInputPairs(ScalarBuilder &b, Value sums);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_PAIREDPRODUCTS_H
