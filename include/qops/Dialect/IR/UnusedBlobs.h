//===- UnusedBlobs.h - Freeing the bytes of replaced constants --*- C++ -*-===//
//
// Left to itself, MLIR keeps each `dense_resource` as long as its context.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_UNUSEDBLOBS_H
#define QOPS_DIALECT_IR_UNUSEDBLOBS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace mlir::qops {

using BlobEntry = DialectResourceBlobManager::BlobEntry;

DialectResourceBlobManager &getBlobManager(MLIRContext *context);

SmallVector<BlobEntry *> getBlobEntries(MLIRContext *context);

DenseSet<const BlobEntry *> findUsedBlobs(ModuleOp module);

/// Frees the bytes of `entry`.
void releaseBlob(BlobEntry &entry);

void releaseBlobsExcept(MLIRContext *context,
                        const DenseSet<const BlobEntry *> &used);

/// Frees the blobs of its context that `module` does not use. No other op of
/// that context may be used afterwards.
void releaseUnusedBlobs(ModuleOp module);

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_UNUSEDBLOBS_H
