//===- PackWeights.h - Weights in the order of a kernel's loads -*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_PACK_PACKWEIGHTS_H
#define QOPS_LIB_CODEGEN_CPU_PACK_PACKWEIGHTS_H

#include "Codegen/CPU/MatrixProduct.h"
#include "Panels.h"

namespace mlir::qops {

class WeightMatrix;

struct PackedWeights {
  /// `[batch][panel][step][column][depth]` in any shape; see WeightMatrix.h.
  Value data;
  /// For weights in `SafeGroups`, whose steps are slots: its `starts`, and how
  /// far into a row each slot reads.
  Value groupStarts, slotOffsets;
};

/// Packs `constant` now, or where that is null emits the ops that pack the
/// weights. `sizes` are those of the loops, and `input` is what the kernel
/// reads.
PackedWeights packWeights(TensorBuilder &b, const MatrixProduct &contraction,
                          const Panels &panels, ArrayRef<Value> sizes,
                          const Access &input, const WeightMatrix *constant);

/// An element of the input or the weights, as an instruction takes it.
Value convertElement(ScalarBuilder &b, DotOperands operands, Value value,
                     Value zeroPoint, bool isSigned, bool wantsSigned);

/// The steps in one run.
Value countStepsPerTap(TensorBuilder &b, const MatrixProduct &contraction,
                       const Panels &panels, ArrayRef<Value> sizes);

/// The number of the first panel at `outer` in the outer loops.
Value getFirstPanel(TensorBuilder &b, const MatrixProduct &contraction,
                    const Panels &panels, ArrayRef<Value> sizes,
                    ArrayRef<Value> outer);

/// How many inputs the kernel reads for one run, which may be more than it has.
Value getReadLength(TensorBuilder &b, const MatrixProduct &contraction,
                    const Panels &panels, ArrayRef<Value> sizes);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_PACK_PACKWEIGHTS_H
