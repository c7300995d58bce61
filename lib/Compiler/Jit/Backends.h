//===- Backends.h - The kinds of executable ---------------------*- C++ -*-===//
//
// Each takes a module of its own, whose only public function is the entry.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_JIT_BACKENDS_H
#define QOPS_LIB_COMPILER_JIT_BACKENDS_H

#include "qops/Compiler/Executable.h"

namespace mlir::qops {

struct Image;

std::unique_ptr<Executable> createInterpreted(SourceModule source,
                                              const Signature &signature);

/// Compiles and links for the CPU or for CUDA. Creating one checks that this
/// machine can run its target.
class Backend {
public:
  virtual ~Backend() = default;

  /// For the cache key: everything that `compile` depends on, besides its
  /// arguments and the compiler's build.
  virtual std::string describe() const = 0;

  virtual llvm::Expected<Image> compile(SourceModule source,
                                        const Signature &signature) const = 0;

  virtual llvm::Expected<std::unique_ptr<Executable>>
  link(Image image) const = 0;
};

llvm::Expected<std::unique_ptr<Backend>>
createCpuBackend(const CompileOptions &options);

llvm::Expected<std::unique_ptr<Backend>>
createCudaBackend(const CompileOptions &options);

/// Checks `options`, whose target must not be `reference`.
llvm::Expected<std::unique_ptr<Backend>>
createBackend(const CompileOptions &options);

/// Writes the file that `Executable::loadFile` reads.
llvm::Error saveImage(const Image &image, StringRef target, StringRef chip,
                      StringRef path);

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_JIT_BACKENDS_H
