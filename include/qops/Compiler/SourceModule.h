//===- SourceModule.h - A module that owns its context ----------*- C++ -*-===//

#ifndef QOPS_COMPILER_SOURCEMODULE_H
#define QOPS_COMPILER_SOURCEMODULE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace mlir {
class AsmResourceBlob;
} // namespace mlir

namespace mlir::qops {

/// A verified module whose failures are `llvm::Error`s holding the located
/// diagnostics. Warnings go to standard error. One thread may use it at a time.
class SourceModule {
public:
  /// Reads MLIR text or bytecode. `name` is the file name in locations.
  static llvm::Expected<SourceModule> parse(StringRef contents, StringRef name);

  /// The same from a file; `-` is standard input.
  static llvm::Expected<SourceModule> parseFile(StringRef path);
  static llvm::Expected<SourceModule> parseFile(StringRef path, StringRef name);

  /// Gives a copy of `bytes` to the `dense_resource<key>` of a text that has
  /// left them out.
  llvm::Error defineResource(StringRef key, ArrayRef<char> bytes);

  /// Verifies and copies a module of the caller's, whose context it does not
  /// keep. That context's registry must have the dialects that the module uses.
  static llvm::Expected<SourceModule> copyOf(ModuleOp module);

  /// Writes the text, with locations if any op's holds a name: a layer's name
  /// is part of a model, while a line number is not.
  void printText(raw_ostream &os) const;

  llvm::Error writeBytecode(raw_ostream &os) const;

  /// A copy in a context of its own, which shares the bytes of resources. A
  /// context never frees an attribute, so a compiler should not use the user's.
  llvm::Expected<SourceModule> clone() const;

  /// Runs a textual pass pipeline. A failure leaves the module as it was.
  llvm::Error runPasses(StringRef pipeline);

  /// Applies `change`, which reports through diagnostics, in the default float
  /// environment. A failure leaves the module as it was.
  llvm::Error transform(function_ref<LogicalResult(ModuleOp)> change);

  ModuleOp get() const { return *module; }

  /// The warnings and remarks that it has printed, and goes on to print.
  std::shared_ptr<const std::string> getRemarks() const { return remarks; }

  SourceModule(SourceModule &&) = default;
  /// It would destroy the old context before the old module.
  SourceModule &operator=(SourceModule &&) = delete;

private:
  /// Its context knows `dialects` as well as ours.
  explicit SourceModule(const DialectRegistry &dialects);

  llvm::Error read(StringRef contents, StringRef name);

  /// Runs `work`, and turns the errors that it reports into one. They are those
  /// of `source`, or else of the module's own context.
  llvm::Error collectErrors(function_ref<LogicalResult()> work,
                            MLIRContext *source = nullptr) const;

  std::unique_ptr<MLIRContext> context;
  OwningOpRef<ModuleOp> module;
  std::shared_ptr<std::string> remarks = std::make_shared<std::string>();
  /// The resources that `clone` has shared.
  mutable llvm::StringMap<std::weak_ptr<AsmResourceBlob>> sharedBlobs;
};

} // namespace mlir::qops

#endif // QOPS_COMPILER_SOURCEMODULE_H
