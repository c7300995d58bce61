//===- PackOperands.h - A contraction's operands, ready for a kernel -*- C++
//-*-===//
//
// A kernel sums raw products, so the zero points go elsewhere. 16-bit operands
// have them taken off. Bytes are moved into the ranges that the instruction
// wants, unsigned `x` and signed `w`, and the sums start from the rest of
//
//   sum((x - zx) * (w - zw)) = sum(x * w) - zx * sum(w) - zw * sum(x - zx)
//
// which is exact in wrapping 32 bits.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_PACKOPERANDS_H
#define QOPS_LIB_CODEGEN_CPU_PACKOPERANDS_H

#include "Schedule.h"

namespace mlir::qops {

/// A product of tensors and scalars, read at the result's loops.
using Term = SmallVector<Access, 2>;

struct PackedOperands {
  /// In the instruction's element type. The last step of a run may read past
  /// it.
  Access input;
  /// `[batch][panel][step][column][depth]` in any shape; see WeightMatrix.h.
  Value weights;
  /// For weights in `SafeGroups`, whose steps are slots: its `starts`, and how
  /// far into a row each slot reads.
  Value groupStarts, slotOffsets;
  /// What the sums start from.
  SmallVector<Term> terms;
};

/// Constants are packed now; anything else by linalg ops, on each call.
/// `sizes` are those of the loops.
PackedOperands packOperands(TensorBuilder &b, const Contraction &contraction,
                            const Schedule &schedule, ArrayRef<Value> sizes);

/// The steps in one run.
Value countRunSteps(TensorBuilder &b, const Contraction &contraction,
                    const Schedule &schedule, ArrayRef<Value> sizes);

/// The values at `dims`.
Sizes pick(ArrayRef<Value> values, ArrayRef<unsigned> dims);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_PACKOPERANDS_H
