//===- PackWeights.h - Weights in the order of a kernel's loads -*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_PACK_PACKWEIGHTS_H
#define QOPS_LIB_CODEGEN_CPU_PACK_PACKWEIGHTS_H

#include "Codegen/CPU/MatrixProduct.h"
#include "Panels.h"

namespace mlir::qops {

class WeightMatrix;

struct PackedWeights {
  /// In the order `[batch][panel][step][column][depth]`; the tensor's shape may
  /// differ. See WeightMatrix.h.
  Value data;
  /// Only for a saturating instruction, whose steps are the slots of
  /// GroupPanel.h: `SafeGroups::starts`, and each slot's offset in an input
  /// row.
  Value groupStarts, slotOffsets;
};

/// Packs `constant` at compile time or, if that is null, emits the ops that
/// pack the weights. `sizes` are those of the loops, and `input` is what the
/// kernel reads.
PackedWeights packWeights(TensorBuilder &b, const MatrixProduct &contraction,
                          const Panels &panels, ArrayRef<Value> sizes,
                          const Access &input, const WeightMatrix *constant);

/// The layout of a saturating instruction's weights.
qkernel::LayoutAttr getGroupLayout(const MatrixProduct &contraction,
                                   const Panels &panels);

/// An element of the input or the weights, as an instruction takes it.
Value convertElement(ScalarBuilder &b, DotOperands operands, Value value,
                     Value zeroPoint, bool isSigned, bool wantsSigned);

/// The steps that cover one tap's inputs.
Value countStepsPerTap(TensorBuilder &b, const MatrixProduct &contraction,
                       const Panels &panels, ArrayRef<Value> sizes);

/// The number of the first panel at `outer` in the outer loops.
Value getFirstPanel(TensorBuilder &b, const MatrixProduct &contraction,
                    const Panels &panels, ArrayRef<Value> sizes,
                    ArrayRef<Value> outer);

/// How far the kernel moves its last step back, so that it ends where a row
/// does. That saves a padded copy of the input, which only matters without
/// taps.
int64_t getLastStepOverlap(const MatrixProduct &contraction,
                           const Panels &panels);

/// How many inputs the kernel reads for one tap, which may be more than the
/// contiguous part of K has.
Value getReadLength(TensorBuilder &b, const MatrixProduct &contraction,
                    const Panels &panels, ArrayRef<Value> sizes);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_PACK_PACKWEIGHTS_H
