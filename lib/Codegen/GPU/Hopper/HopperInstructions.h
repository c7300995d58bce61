//===- HopperInstructions.h - `mbarrier`, TMA and `wgmma` -------*- C++ -*-===//
//
// Addresses in shared memory are `i32`s here.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_HOPPER_HOPPERINSTRUCTIONS_H
#define QOPS_LIB_CODEGEN_GPU_HOPPER_HOPPERINSTRUCTIONS_H

#include "Codegen/GPU/Kernels/MmaInstructions.h"

namespace mlir::qops {

/// A swizzle repeats after this many lines, and a tile must start with it.
constexpr int64_t kSwizzleLines = 8;

/// A phase of an `mbarrier` ends when all its arrivals, and all the bytes that
/// they announced, have come.
struct MemoryBarrier {
  static constexpr int64_t kBytes = 8;

  void init(int64_t arrivals) const;
  void arrive() const;
  void arriveAndExpect(int64_t bytes) const;
  /// Waits for the end of the latest phase of this parity. On a new barrier, a
  /// wait for 1 passes.
  void wait(Value parity) const;

  ScalarBuilder &b;
  Value address;
};

/// Starts copying the box at `position`, whose innermost index is first. For
/// im2col, `tapOffsets` are added to each window's corner.
void emitTensorLoad(ScalarBuilder &b, Value target, Value map,
                    ArrayRef<Value> position, ArrayRef<Value> tapOffsets,
                    const MemoryBarrier &barrier);

/// Goes between a thread's stores to shared memory, and the barrier after which
/// a `wgmma` reads them.
void emitProxyFence(ScalarBuilder &b);

/// Describes the swizzled tile at `address` to `wgmma`. Adding `n` to the
/// result moves it on by `16 * n` bytes.
Value describeMatrix(ScalarBuilder &b, Value address, int64_t lineBytes);

/// Starts adding the product of 64 rows and `2 * sums.size()` columns, over 32
/// bytes of `k`.
void emitWgmma(ScalarBuilder &b, ByteSigns signs, Value input, Value weights,
               MutableArrayRef<Value> sums);

/// Emits no instruction, but LLVM can no longer move what computes these `i32`s
/// below this place, nor what uses them above it.
void pinRegisters(ScalarBuilder &b, MutableArrayRef<Value> values);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_HOPPER_HOPPERINSTRUCTIONS_H
