//===- LoopKernels.h - Kernels for what is not a matrix product -*- C++ -*-===//
//
// Each takes an op on buffers, and emits launches in front of it.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_LOOPKERNELS_H
#define QOPS_LIB_CODEGEN_GPU_LOOPKERNELS_H

#include "Codegen/Common/Accesses.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::qops {

/// Each thread computes a few results. `op` must have independent results.
void emitMapKernel(TensorBuilder &b, linalg::GenericOp op);

/// What each block of a map does before it computes a range of rows.
struct RangePrologue {
  StringRef name;
  int64_t mostBlocks, sharedBytes;
  /// Takes the first row, the end of the range, and the thread's number.
  function_ref<void(Value, Value, Value)> emit;
};

/// The same, where each block takes a range of the first loop. `op` must have
/// more loops, and write its results in their order.
void emitMapInRanges(TensorBuilder &b, linalg::GenericOp op,
                     const RangePrologue &prologue);

/// Whether many threads can share each result of `op`: its results are
/// interleaved or can be combined in any order, and can be shuffled.
bool sharesResults(linalg::GenericOp op);

/// Many threads for each result. `op` must have independent results, and share
/// them.
void emitReductionKernels(TensorBuilder &b, linalg::GenericOp op);

/// Replaces each chain of ops under `root` whose rows are independent by one
/// kernel.
void replaceByRowKernels(Operation *root);

/// A thread of such a kernel, in the team of threads that takes a row of an op.
struct RowThread {
  /// How many of the op's first loops number its rows.
  unsigned loops;
  /// A spare team has the last row, and `isReal` is false.
  Value row, isReal;
  /// The thread's number in the team, and the team's size.
  Value member;
  int64_t team;
};

/// These two emit a thread's work inside a launch. Spare teams must execute a
/// reduction too. One that joins all rows leaves each row's results in
/// `partials`.
void emitMapOfRow(TensorBuilder &b, linalg::GenericOp op,
                  const RowThread &thread);
void emitReductionOfRow(TensorBuilder &b, linalg::GenericOp op,
                        const RowThread &thread, ValueRange partials);

/// For each result of `op`, a buffer of `count` partial results.
SmallVector<Value> allocatePartials(TensorBuilder &b, linalg::GenericOp op,
                                    Value count);

/// Combines those, for an `op` that has no parallel loop.
void emitPartialsKernel(TensorBuilder &b, linalg::GenericOp op,
                        ValueRange partials, Value count);

/// Replaces `loop` by a kernel of one block, if its only loop-carried
/// dependences are integer sums and logical ands.
LogicalResult replaceByScanKernel(scf::ForOp loop);

/// Replaces such a `loop` and a map by one kernel, if each row of that map is
/// the only reader of one iteration's running sums.
LogicalResult replaceByScanningMap(scf::ForOp loop);

/// Replaces `loop` by kernels, if each step updates only one row of a buffer.
LogicalResult replaceByScatterKernels(scf::ForOp loop);

/// The vector width along loop `dim`, for accesses of up to `bytes`. Unless the
/// op has no other loop, the width divides the loop's size, which keeps each
/// row aligned.
int64_t chooseWidth(linalg::GenericOp op, unsigned dim, int64_t bytes);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_LOOPKERNELS_H
