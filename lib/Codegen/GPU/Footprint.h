//===- Footprint.h - The buffers that an op reads and writes ----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_GPU_FOOTPRINT_H
#define QOPS_LIB_CODEGEN_GPU_FOOTPRINT_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SmallPtrSet.h"

namespace mlir::qops {

/// What views are taken of: an allocation, a global or an argument of a public
/// function. Two different ones share no memory that is written.
using RootBuffer = const void *;

/// May be the same memory as any other.
RootBuffer getUnknownRoot();
RootBuffer getGlobalRoot(MLIRContext *context, StringRef name);

/// What `buffer` is a view of.
RootBuffer findRoot(Value buffer);

struct Footprint {
  /// Covers the regions of `op` too.
  static Footprint of(Operation *op);

  void add(const Footprint &other);

  /// Whether either writes what the other touches. That `later` writes
  /// `ignored` after it is read here does not count.
  bool conflictsWith(const Footprint &later,
                     RootBuffer ignored = nullptr) const;

  llvm::SmallPtrSet<RootBuffer, 8> reads, writes;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_FOOTPRINT_H
