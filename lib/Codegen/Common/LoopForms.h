//===- LoopForms.h - How a linalg op's loops may be rearranged --*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_LOOPFORMS_H
#define QOPS_LIB_CODEGEN_COMMON_LOOPFORMS_H

#include "Accesses.h"

namespace mlir::qops {

/// Calls `emit` for each linalg op and each copy on buffers, as a generic whose
/// contiguous loops are merged, and then erases it.
void forEachBufferOp(Operation *root,
                     function_ref<void(linalg::GenericOp)> emit);

/// Whether each iteration of the parallel loops writes only its own result
/// elements, and has no other side effect.
bool hasIndependentResults(linalg::GenericOp op);

/// The op that combines a new value into result `index`, if it is associative
/// but for rounding.
Operation *findCombiner(linalg::GenericOp op, unsigned index);

/// Whether `op` has a reduction loop, and a combiner for each result that does
/// not round, or that has the flag `reassoc`.
bool canCombineInAnyOrder(linalg::GenericOp op);

/// Whether `op` is a float sum or product with one reduction loop, whose terms
/// go to `kPartialSums` partial sums in turn. See OrderSums.cpp.
bool isInterleaved(linalg::GenericOp op);

/// The value that each of several partial reductions starts from, if they are
/// all combined with `initial` at the end.
Value getPartialStart(ScalarBuilder &b, Operation *combiner, Value initial);

/// The reduction loop of an interleaved sum; or the one along which the first
/// input is contiguous, if every result may be combined in any order.
std::optional<unsigned> findReducedLanes(linalg::GenericOp op);

/// Whether it is better to vectorize that reduction loop than a parallel loop.
bool runsAcrossLanes(linalg::GenericOp op);

/// The reduction loops of `op`, which is on tensors, from `begins` to `ends`.
/// `position` has an entry for each loop, and those of the parallel ones are
/// set.
SmallVector<Value> emitReductionLoops(TensorBuilder &b, linalg::GenericOp op,
                                      SmallVector<Value> position,
                                      ArrayRef<Value> begins,
                                      ArrayRef<Value> ends, ValueRange initial);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_LOOPFORMS_H
