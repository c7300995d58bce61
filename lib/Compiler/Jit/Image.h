//===- Image.h - A compiled function, as plain data -------------*- C++ -*-===//
//
// All that is needed to link and call a function, and its form in a file:
//
//   a line with the format, a line with a label, fields, weights, a digest
//
// The label names whatever else must agree between the writer and the reader.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_JIT_IMAGE_H
#define QOPS_LIB_COMPILER_JIT_IMAGE_H

#include "Compiler/Native/NativeModule.h"

namespace mlir::qops {

struct Image {
  /// Compiles `native`, which holds the function with `signature`.
  static llvm::Expected<Image> compile(NativeModule native,
                                       const Signature &signature);

  void write(raw_ostream &os, StringRef label) const;

  /// The label of `bytes`, which may yet turn out to be damaged.
  static llvm::Expected<StringRef> readLabel(StringRef bytes);

  /// Fails unless `bytes` are exactly what `write` wrote with `label`.
  static llvm::Expected<Image> read(StringRef bytes, StringRef label);

  Signature signature;
  /// The signatures of the function, and of its prepare function if it has one.
  std::vector<Signature> entries;
  /// Identifies the layout of what the prepare function returns.
  std::string packingKey;
  std::vector<std::string> objects;
  Weights weights;
  std::vector<std::string> messages;
  std::vector<runtime::Step> steps;

  /// Only for CUDA; see `CudaModule`.
  struct Device {
    int capability = 0;
    std::string ptx;
    std::vector<std::string> kernels, messages;
    std::vector<char> constants;
  } device;

  /// The remarks from importing the module, and from compiling it.
  std::string originRemarks, remarks;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_JIT_IMAGE_H
