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

/// The op that combines a new value into result `index`, if the order of
/// combining does not matter. A float sum is treated as such.
Operation *findCombiner(linalg::GenericOp op, unsigned index);

/// Whether `op` has a reduction loop, and a combiner for each result.
bool canCombineInAnyOrder(linalg::GenericOp op);

/// The value that each of several partial reductions starts from, if they are
/// all combined with `initial` at the end.
Value getPartialStart(ScalarBuilder &b, Operation *combiner, Value initial);

/// The reduction loop along which the first input is contiguous, if every
/// result may be combined in any order.
std::optional<unsigned> findReducedLanes(linalg::GenericOp op);

/// Whether it is better to vectorize that reduction loop than a parallel loop.
bool runsAcrossLanes(linalg::GenericOp op);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_LOOPFORMS_H
