//===- Npy.h - NumPy's .npy files -------------------------------*- C++ -*-===//

#ifndef QOPS_REFERENCE_NPY_H
#define QOPS_REFERENCE_NPY_H

#include "qops/Reference/Tensor.h"

namespace mlir::qops {

class AtomicFileSet;

/// Reads booleans, integers or floats from a file of version 1 to 3, in either
/// byte order and either element order. Signed integers become signless, and
/// unsigned ones `ui8` and so on. An error starts with the path.
llvm::Expected<Tensor> readNpy(StringRef path, MLIRContext *context);

/// Reads a file that must hold a value of `type`; see `Tensor::conformTo`.
llvm::Expected<Tensor> readNpy(StringRef path, Type type);

/// Replaces the file at `path` whole, or not at all. Signless integers are
/// written as signed: `Tensor::bitcast` to `ui8` for `uint8`.
llvm::Error writeNpy(StringRef path, const Tensor &tensor);

/// The same, as one of several files that the caller commits together.
llvm::Error writeNpy(AtomicFileSet &files, StringRef path,
                     const Tensor &tensor);

} // namespace mlir::qops

#endif // QOPS_REFERENCE_NPY_H
