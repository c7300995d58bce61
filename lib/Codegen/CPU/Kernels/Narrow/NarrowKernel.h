//===- NarrowKernel.h - Float products of a few columns ---------*- C++ -*-===//
//
// A float sum is one chain, so it cannot be spread over lanes, and a few
// columns leave most lanes of a direct kernel idle. Here each lane sums a row.
// A square of the input is transposed in registers, which gives a vector for
// each `k`:
//
//   row 0:  a0 a1 a2 a3       a0 b0 c0 d0  * w[0]
//   row 1:  b0 b1 b2 b3  =>   a1 b1 c1 d1  * w[1]
//   row 2:  c0 c1 c2 c3       a2 b2 c2 d2  * w[2]
//   row 3:  d0 d1 d2 d3       a3 b3 c3 d3  * w[3]
//
// Rows that do not fill a tile go one vector at a time. Its spare lanes repeat
// the last row.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_NARROW_NARROWKERNEL_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_NARROW_NARROWKERNEL_H

#include "Codegen/CPU/Pack/PackOperands.h"

namespace mlir::qops {

/// A tile is `rows / lanes` by `columns` accumulator registers.
struct NarrowSchedule {
  /// Such as "narrow_64x1_fma"; the kernel's symbol.
  std::string getName() const;

  int64_t lanes = 0, rows = 0, columns = 0;
  /// A multiple of `rows`.
  int64_t rowsPerTask = 0;
  int64_t cyclesPerTile = 0;
};

/// The weights are one panel of exactly the result's columns.
void emitNarrowKernel(TensorBuilder &b, const MatrixProduct &c,
                      const NarrowSchedule &schedule,
                      const PackedOperands &operands, Value output);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_NARROW_NARROWKERNEL_H
