//===- UnpackedKernel.h - Weights read where they lie -----------*- C++ -*-===//
//
// Packing weights that change on each call takes as long as a dozen rows or
// more. With few rows it is faster to read them as `[column][k]`. The lanes
// then run along `k`, and each result has a register, whose lanes are added at
// the end:
//
//   for each outer position, block of rows and panel:          a task
//     for each four columns of the panel, and tile of rows:
//       for each vector of k:  sums[row][column] += x[row] * w[column]
//       add up the lanes of each sum
//     store epilogue(sums + terms)
//
// The input's zero point needs the sum of each column's weights. That is one
// more row, of ones, in the first tile. The last vector of `k` and the last
// panel are shifted back, so that they end where the weights do.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_UNPACKED_UNPACKEDKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_UNPACKED_UNPACKEDKERNEL_H

#include "Codegen/CPU/Pack/PackOperands.h"

namespace mlir::qops {

/// A tile is `rows` by `kColumns` accumulator registers.
struct UnpackedSchedule {
  /// Four sums fill 128 bits. A task's sums wait on the stack.
  static constexpr int64_t kColumns = 4, kPanelColumns = 16,
                           kMostRowsPerTask = 256;

  /// Such as "unpacked_4x4_vpdpbusd"; the kernel's symbol.
  std::string getName() const;

  /// The values of `k` in a vector.
  int64_t getDepth() const { return lanes * dot->depth; }

  const DotInstruction *dot = nullptr;
  int64_t lanes = 0, rows = 0, rowsPerTask = 0;
  int64_t cyclesPerTile = 0;
};

void emitUnpackedKernel(TensorBuilder &b, const MatrixProduct &c,
                        const UnpackedSchedule &schedule,
                        const PackedOperands &operands, Value output);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_UNPACKED_UNPACKEDKERNEL_H
