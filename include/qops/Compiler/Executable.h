//===- Executable.h - A function that is ready to run -----------*- C++ -*-===//

#ifndef QOPS_COMPILER_EXECUTABLE_H
#define QOPS_COMPILER_EXECUTABLE_H

#include "qops/Compiler/Signature.h"
#include "qops/Compiler/SourceModule.h"
#include "qops/Runtime/BlockCache.h"

namespace mlir::qops {

struct CompileOptions {
  /// A `CpuTarget`, or `reference` for the interpreter.
  std::string target = "host";
  /// When empty: `main`, or else the module's only public function.
  std::string entry;
  /// The most threads that one call uses; 0 for every usable CPU.
  int threads = 0;
  /// Runs the target's schedules on this machine; see `CpuPipelineOptions`.
  bool emulate = false;
};

/// An output, which belongs to the caller.
struct OwnedArray {
  static llvm::Expected<OwnedArray> copyOf(ArrayView array);

  ArrayView view() const { return {dtype, shape, data}; }

  DType dtype;
  SmallVector<int64_t> shape;
  void *data;
  runtime::OwnedBlock owner;
};

/// A function's constant inputs, packed. It does not refer to them.
struct Prepared {
  /// Says which functions can take it.
  std::string key;
  SmallVector<OwnedArray> arrays;
};

/// The function that `CompileOptions::entry` names.
llvm::Expected<func::FuncOp> findEntry(ModuleOp module, StringRef name);

/// One function, compiled or interpreted. Any number of threads may run it at
/// once, and it does not refer to the module that it came from.
class Executable {
public:
  static llvm::Expected<std::unique_ptr<Executable>>
  compile(const SourceModule &source, const CompileOptions &options);

  virtual ~Executable() = default;

  const Signature &getSignature() const { return signature; }

  /// Checks `inputs`, which it only reads, and replaces `outputs`. Constant
  /// inputs are among them, and are prepared anew.
  llvm::Error run(ArrayRef<ArrayView> inputs,
                  SmallVectorImpl<OwnedArray> &outputs) const;

  /// Packs the inputs that are constant.
  llvm::Expected<Prepared> prepare(ArrayRef<ArrayView> constants) const;

  /// Runs on the inputs that are not constant.
  llvm::Error run(const Prepared &prepared, ArrayRef<ArrayView> inputs,
                  SmallVectorImpl<OwnedArray> &outputs) const;

  /// Those of `inputs`, which fit the signature, that are or are not constant.
  SmallVector<ArrayView> select(ArrayRef<ArrayView> inputs,
                                bool isConstant) const;

protected:
  /// `key` is that of what `pack` makes.
  Executable(Signature signature, std::string key);

private:
  /// Appends the arrays of a `Prepared`. Only called if there are `constants`.
  virtual llvm::Error pack(ArrayRef<ArrayView> constants,
                           SmallVectorImpl<OwnedArray> &arrays) const = 0;

  /// Appends the outputs. `inputs` are what `pack` made, then the other inputs.
  virtual llvm::Error invoke(ArrayRef<ArrayView> inputs,
                             SmallVectorImpl<OwnedArray> &outputs) const = 0;

  Signature signature, constantSignature, varyingSignature;
  std::string key;
};

} // namespace mlir::qops

#endif // QOPS_COMPILER_EXECUTABLE_H
