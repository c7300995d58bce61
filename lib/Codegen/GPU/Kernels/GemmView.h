//===- GemmView.h - A GEMM's matrices, as its kernel sees them --*- C++ -*-===//
//
// Maps rows, columns and `k` to buffer offsets, and accumulators to results.
//
// A kernel sums raw products, over padding too, where `w` is 0 and `x` is
// `fill`. It corrects for the zero points with
//
//   sum((x - zx) * (w - zw)) = sum(x * w) - zx * sum(w) - zw * sum(x - zx)
//
// which is exact in wrapping 32 bits. The kernel gets `sum(x)` as one more
// column, whose weights are all 1.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMVIEW_H
#define QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMVIEW_H

#include "Codegen/Common/Epilogue.h"
#include "GemmSchedule.h"

namespace mlir::qops {

/// A row or a column of a tile. Beyond the matrix, `index` is clamped to the
/// last one and `isReal` is false, so that only stores need a bounds check.
struct Clamped {
  Value index, isReal;
};

/// What a row, or a chunk of K, contributes to the position of an input
/// element.
struct InputStep {
  Value offset;
  /// One for each input dimension that has a halo.
  SmallVector<Value> coordinates;
};

class GemmView {
public:
  /// Made on the host, before the launch.
  GemmView(TensorBuilder &b, const Gemm &gemm, const GemmSchedule &schedule,
           const PackedOperands &operands, Value result);

  /// Call this first inside the kernel, which works on one `batch` and one
  /// `split` of K.
  void enter(Value batch, Value split);
  /// For a kernel that goes on to another batch.
  void setBatch(Value batch);

  /// Copies what depends only on a block's columns, such as their biases and
  /// scales, to shared memory from byte `offset`, as far as `limit` allows.
  /// That saves each warp a wait for global memory. The copies can be read
  /// after a barrier. Returns the offset of their end.
  int64_t cacheColumns(Value firstColumn, Value thread, int64_t offset,
                       int64_t limit);

  Clamped clampRow(Value row) const;
  /// Clamps the first of `width` consecutive columns.
  Clamped clampColumn(Value column, int64_t width) const;

  InputStep getRowStep(Value row);
  /// `chunk` is a position in `chunkCounts`.
  InputStep getChunkStep(ArrayRef<Value> chunk);
  /// Whether the element at `row` and `chunk` is in the input, not in its halo.
  Value isInside(const InputStep &row, const InputStep &chunk);

  /// The initial accumulators of `count` consecutive columns. `count` divides
  /// `column`.
  SmallVector<Value> getInitialSums(Value row, Value column, int64_t count);

  /// Runs the epilogue on such columns, and stores them. `rowSum` is over
  /// `chunksSummed` chunks in all splits, and null unless `sumsRows`.
  void finish(Value row, Value column, ArrayRef<Value> sums, Value rowSum,
              Value chunksSummed);

  bool sumsRows() const { return static_cast<bool>(weightZeroPoint.value); }
  bool hasHalo() const;

  TensorBuilder &b;
  const Gemm &gemm;
  const GemmSchedule &schedule;
  /// The sizes of the loops, and `GemmSchedule::getChunkCounts`.
  Sizes sizes, chunkCounts;
  Value batches, rows, columns, result;
  /// The value of the halo, and of the padding after each tap's inputs.
  Value fill;
  /// Buffers of rank 1, from `enter` on.
  Value input, weights;
  /// The halo's low padding in each input dimension; null where there is none.
  Sizes haloBefore;
  Sizes inputSizes;

private:
  Clamped clamp(Value index, Value size, int64_t tile, int64_t width) const;
  bool areRowsEvenlySpaced() const;
  InputStep getStep(ArrayRef<unsigned> dims, ArrayRef<Value> position);
  int64_t getWidth(int64_t count) const;
  SmallVector<Lanes> getPosition(const LaneEmitter &emitter, Value row,
                                 Value column, int64_t width);
  Value getCachePlace(Value column);
  Value getRowTerm(Value rowSum, Value chunksSummed, Value zeroPoint);

  Epilogue epilogue;
  SmallVector<Term> terms;
  Access inputZeroPoint, weightZeroPoint, output;
  Sizes batchPosition, inputStrides;
  Value split, firstCachedColumn;
};

/// Each emits the launch that fills `view.result`.
void emitMmaKernel(GemmView &view, const CudaChip &chip);
void emitWgmmaKernel(GemmView &view);
void emitPatchKernel(GemmView &view, const CudaChip &chip);
void emitFmaKernel(GemmView &view, const CudaChip &chip);
void emitSimtKernel(GemmView &view);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_KERNELS_GEMMVIEW_H
