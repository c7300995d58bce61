//===- Blobs.h - The bytes of `dense_resource` constants --------*- C++ -*-===//
//
// They are the weights of a model, and so most of the compiler's memory. Left
// to itself, MLIR copies them with a module, and makes a string of each to
// print it.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_SOURCE_BLOBS_H
#define QOPS_LIB_COMPILER_SOURCE_BLOBS_H

#include "qops/Dialect/IR/UnusedBlobs.h"

namespace mlir::qops {

/// None if there is no memory.
std::optional<AsmResourceBlob> copyToBlob(ArrayRef<char> bytes);

/// The blobs of bytecode lie in its buffer, which lives as long as any of them.
/// Makes each give its own part of `buffer` back when it is freed.
void freeBlobsSeparately(MLIRContext *context, StringRef buffer);

/// Gives each resource of the context `to` the bytes that its namesake has in
/// `from`. They live as long as either uses them. `shared` lists those of
/// `from` that have been shared before.
void shareBlobs(MLIRContext *from, MLIRContext *to,
                llvm::StringMap<std::weak_ptr<AsmResourceBlob>> &shared);

/// Gives each page of `bytes` back to the system once it has been copied. They
/// are then lost, unless they are those of a file.
void copyAndDiscard(ArrayRef<char> bytes, char *destination);

/// A constant that has been taken out of a module, and where its bytes go.
struct ConstantMove {
  Attribute constant;
  char *destination;
};

/// Copies each constant, and frees blobs as `releaseUnusedBlobs` does. One that
/// nothing else uses gives up its memory as it is copied.
void moveConstants(ModuleOp module, ArrayRef<ConstantMove> moves);

/// Prints as MLIR does, but each blob a piece at a time.
void printWithBlobs(ModuleOp module, raw_ostream &os, OpPrintingFlags flags);

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_SOURCE_BLOBS_H
