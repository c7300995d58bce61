//===- Executable.h - A function that is ready to run -----------*- C++ -*-===//

#ifndef QOPS_COMPILER_EXECUTABLE_H
#define QOPS_COMPILER_EXECUTABLE_H

#include "qops/Compiler/CompileOptions.h"
#include "qops/Compiler/OwnedArray.h"
#include "qops/Compiler/SourceModule.h"
#include "qops/Runtime/Cpu/Profile.h"

namespace mlir::qops {

struct RowCopy;

/// Where a call on a CUDA target runs. Other targets take only the default.
struct Placement {
  /// When negative: that of an input which is an output of ours, or else of the
  /// thread's current context, or else device 0.
  int device = -1;
  /// A `CUstream`.
  void *stream = nullptr;
  /// Leaves the outputs there, except for bare scalars.
  bool outputsOnDevice = false;
  /// Kept until the queued work has read the inputs.
  std::shared_ptr<void> inputsOwner{};
};

/// What a call does with the function's caches.
struct CacheUse {
  enum class Kind {
    /// They come and go as dense arrays, like any other.
    Copies,
    /// Each output is a `CacheView`, which a later call can append to.
    Views,
    /// Each input is a buffer, whose size along the axis is its capacity. The
    /// call writes it, and its output only describes it.
    CallersBuffers
  };

  Kind kind = Kind::Copies;
  /// The rows in each of the caller's buffers. A call that succeeds sets them.
  MutableArrayRef<int64_t> lengths{};
};

/// A function's constant inputs, packed. It does not refer to them.
struct Prepared {
  /// Says which functions can take it.
  std::string key;
  SmallVector<OwnedArray> arrays;
};

/// Fills in the chip of the target `cuda`, which depends on the calling thread.
llvm::Error resolveChip(CompileOptions &options);

/// The function that `CompileOptions::entry` names.
llvm::Expected<func::FuncOp> findEntry(ModuleOp module, StringRef name);

/// One function, compiled or interpreted. Any number of threads may run it at
/// once, and it does not refer to the module that it came from.
class Executable {
public:
  /// Calls `onCopied` if and when it goes on without `source`, which the caller
  /// may then destroy, to have the weights in memory once less.
  static llvm::Expected<std::unique_ptr<Executable>>
  compile(const SourceModule &source, const CompileOptions &options,
          function_ref<void()> onCopied = {});

  /// What `compile` has left in the cache for `options.origin`; or null.
  static std::unique_ptr<Executable> load(const CompileOptions &options);

  /// What `save` has written. `threads` is as in `CompileOptions`. The file
  /// holds machine code, so it must be trusted as a library would be.
  static llvm::Expected<std::unique_ptr<Executable>> loadFile(StringRef path,
                                                              int threads = 0);

  /// Writes the code and the weights. A failure leaves `path` as it was.
  virtual llvm::Error save(StringRef path) const = 0;

  virtual ~Executable() = default;

  const Signature &getSignature() const { return signature; }

  /// Checks `inputs`, which it only reads, and replaces `outputs`. Constant
  /// inputs are among them, and are prepared anew.
  llvm::Error run(ArrayRef<ArrayView> inputs,
                  SmallVectorImpl<OwnedArray> &outputs,
                  const Placement &placement = {},
                  const CacheUse &caches = {}) const;

  /// Packs the inputs that are constant. A CUDA target keeps them on the
  /// device.
  llvm::Expected<Prepared> prepare(ArrayRef<ArrayView> constants,
                                   const Placement &placement = {}) const;

  /// Runs on the inputs that are not constant.
  llvm::Error run(const Prepared &prepared, ArrayRef<ArrayView> inputs,
                  SmallVectorImpl<OwnedArray> &outputs,
                  const Placement &placement = {},
                  const CacheUse &caches = {}) const;

  /// Those of `inputs`, which fit the signature, that are or are not constant.
  SmallVector<ArrayView> select(ArrayRef<ArrayView> inputs,
                                bool isConstant) const;

  /// With `CompileOptions::profile`, what the numbers in laps stand for.
  virtual ArrayRef<runtime::Step> getSteps() const { return {}; }

  /// Whether the target is a CUDA one. The others refuse `upload` and `wait`.
  bool usesDevice() const { return isOnDevice; }

  /// A copy of a host array on the device.
  virtual llvm::Expected<OwnedArray> upload(ArrayView array,
                                            const Placement &placement) const;

  /// Waits for the work on the stream.
  virtual llvm::Error wait(const Placement &placement) const;

protected:
  /// `key` is that of what `pack` makes.
  Executable(Signature signature, std::string key, bool usesDevice = false);

private:
  friend class CachedCall;

  llvm::Error check(const Signature &expected, ArrayRef<ArrayView> inputs,
                    const Placement &placement) const;
  llvm::Error refuseDevice() const;
  llvm::Error call(ArrayRef<ArrayView> inputs,
                   SmallVectorImpl<OwnedArray> &outputs,
                   const Placement &placement, const CacheUse &caches) const;

  /// Appends the arrays of a `Prepared`. Only called if there are `constants`.
  virtual llvm::Error pack(ArrayRef<ArrayView> constants,
                           SmallVectorImpl<OwnedArray> &arrays,
                           const Placement &placement) const = 0;

  /// Appends the outputs. `inputs` are what `pack` made, then the other inputs.
  /// Both are as in `Signature::withCacheBuffers`.
  virtual llvm::Error invoke(ArrayRef<ArrayView> inputs,
                             SmallVectorImpl<OwnedArray> &outputs,
                             const Placement &placement) const = 0;

  // For the buffers of caches. A CUDA target overrides these.
  virtual const void *getDriver() const { return nullptr; }
  virtual llvm::Expected<OwnedArray>
  allocateOnDevice(DType dtype, ArrayRef<int64_t> shape,
                   const Placement &placement) const;
  virtual llvm::Error copyRows(ArrayRef<RowCopy> copies,
                               const Placement &placement) const;

  Signature signature, constantSignature, varyingSignature;
  size_t numCaches;
  std::string key;
  bool isOnDevice;
};

} // namespace mlir::qops

#endif // QOPS_COMPILER_EXECUTABLE_H
