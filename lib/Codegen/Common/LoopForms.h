//===- LoopForms.h - How a linalg op's loops may be rearranged --*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_LOOPFORMS_H
#define QOPS_LIB_CODEGEN_COMMON_LOOPFORMS_H

#include "Accesses.h"

namespace mlir::qops {

/// Calls `emit` for each linalg op and each copy on buffers, as a generic whose
/// contiguous loops are merged, and then erases it.
void forEachBufferOp(Operation *root,
                     function_ref<void(linalg::GenericOp)> emit);

/// Whether each position of the parallel loops has results of its own, and
/// writes nothing else.
bool hasIndependentResults(linalg::GenericOp op);

/// The op that folds a new value into result `index`, if order does not matter
/// to it; a float sum counts.
Operation *findCombiner(linalg::GenericOp op, unsigned index);

/// Whether `op` has a reduction loop, and a combiner for each result.
bool canCombineInAnyOrder(linalg::GenericOp op);

/// What each of several partial results starts from, if they are then all
/// combined with `initial`.
Value getPartialStart(ScalarBuilder &b, Operation *combiner, Value initial);

/// The reduction loop along which the first input is contiguous, if every
/// result may be combined in any order.
std::optional<unsigned> findReducedLanes(linalg::GenericOp op);

/// Whether the lanes are better spent on that loop than on the results.
bool runsAcrossLanes(linalg::GenericOp op);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_LOOPFORMS_H
