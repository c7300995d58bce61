//===- LinkedCode.h - Machine code, linked into this process ----*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_JIT_LINKEDCODE_H
#define QOPS_LIB_COMPILER_JIT_LINKEDCODE_H

#include "Compiler/Native/Entries.h"
#include "Image.h"
#include "qops/Runtime/Cpu/GuardedHeap.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::qops {

class LinkedCode {
public:
  /// Links `image` to the runtimes.
  static llvm::Expected<std::unique_ptr<LinkedCode>> create(Image image);

  ~LinkedCode();

  const Image &getImage() const { return image; }
  const Entry &getFunction() const { return entries.front(); }
  /// Only if the function has constant inputs.
  const Entry &getPrepareFunction() const { return entries.back(); }

  /// How many inputs of `entry`, the first ones, the prepare function made.
  size_t countPrepared(const Entry &entry) const {
    return &entry == &getPrepareFunction()
               ? 0
               : getPrepareFunction().signature.outputs.size();
  }

private:
  llvm::Error link();

  std::vector<Entry> entries;
  Image image;
  /// With guard pages, the copies of the weights that the code reads.
  std::optional<runtime::GuardedHeap> guardedWeights;
  std::string linkProblems;
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_JIT_LINKEDCODE_H
