//===- CacheChecks.h - The checks that another buffer can cure --*- C++ -*-===//
//
// Only the compiled code knows how many rows a call appends, and where. So the
// JIT tries a cache's buffer, and if the call fails with one of these messages,
// runs it again on a larger or a private one.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_CACHECHECKS_H
#define QOPS_DIALECT_IR_CACHECHECKS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::qops {

/// These come before the rows that are needed, and before the capacity.
constexpr llvm::StringLiteral kFullCacheMessage =
                                  "finds the cache full: its length would be ",
                              kCapacityMessage = ", but its capacity is ";

/// This comes before the first row that would be written.
constexpr llvm::StringLiteral kSharedRowsMessage =
    "would overwrite shared rows of a cache, from row ";

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_CACHECHECKS_H
