//===- SharedStages.h - A block's tiles in shared memory --------*- C++ -*-===//
//
// A stage is a buffer that holds a slice of K for the block's rows, and then
// for its columns. A line is one row's or column's part of it. Lines consist of
// 16-byte chunks, swizzled so that the same chunk of eight lines, which
// `ldmatrix` reads together, covers all 32 banks. For lines of 64 bytes:
//
//   banks      0 .. 15    16 .. 31
//   lines 0 1  a b c d    a b c d
//   lines 2 3  b a d c    b a d c
//   lines 4 5  c d a b    c d a b
//   lines 6 7  d c b a    d c b a
//
// In a copy, eight consecutive threads fill one row of the banks, so copies
// have no bank conflicts either.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_SHAREDSTAGES_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_SHAREDSTAGES_H

#include "GemmView.h"

namespace mlir::qops {

class SharedStages {
public:
  /// Where a block is in the GEMM. Its `steps` of `k` each fill a stage.
  struct Block {
    Value batch, firstRow, firstStep, steps;
    /// The column whose weights a line holds.
    function_ref<Value(Value)> getColumn;
  };

  SharedStages(GemmView &view, const CudaChip &chip, const Block &block,
               Value thread);

  /// Starts copying `step` into `stage`. A step beyond the last copies padding.
  void startCopy(Value step, Value stage);

  /// Waits until all but the last `pending` copies are visible to the whole
  /// block. Without `cp.async`, it waits for all.
  void finishCopies(int64_t pending);

  /// Waits for this thread's last copies, since it must not exit before they
  /// complete.
  void abandonCopies();

  /// Emits `ldmatrix` of four 8 x 16-byte matrices. Eight threads of the warp
  /// address each matrix: each gives `chunk` of line `line + extraLines`.
  Value loadMatrices(Value stage, Value line, Value chunk, int64_t extraLines);

  /// That chunk as a vector, for this thread alone.
  Value loadChunk(Value stage, Value line, Value chunk, int64_t extraLines);

private:
  Value getOffset(Value stage, Value line, Value chunk, int64_t extraLines);
  /// Returns the token of an asynchronous copy, unless that is behind a test.
  Value copyChunk(Value source, Value offset, Value isReal, Value fill,
                  Value target);

  GemmView &view;
  TensorBuilder &b;
  const GemmSchedule &schedule;
  bool isAsync;
  Value firstStep, steps, buffer;
  int64_t chunksPerLine, linesPerCopy;
  /// Which chunk of which lines this thread copies, and from where.
  Value ownLine, ownChunk;
  SmallVector<InputStep> rows;
  SmallVector<Value> columnOffsets;
  /// Without `cp.async`: chunks that wait in registers, and their places.
  SmallVector<std::pair<Value, Value>> inFlight;
  /// With `cp.async`: the token of the last group of copies.
  Value group;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_SHAREDSTAGES_H
