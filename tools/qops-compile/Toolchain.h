//===- Toolchain.h - The system's C compiler, in a folder -------*- C++ -*-===//

#ifndef QOPS_TOOLS_QOPS_COMPILE_TOOLCHAIN_H
#define QOPS_TOOLS_QOPS_COMPILE_TOOLCHAIN_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include "llvm/TargetParser/Triple.h"

namespace mlir::qops {

/// A C compiler, and a temporary folder for its files.
class Toolchain {
public:
  Toolchain() = default;
  Toolchain(const Toolchain &) = delete;
  Toolchain &operator=(const Toolchain &) = delete;
  ~Toolchain();

  /// Takes the compiler in `CC`, or else the system's. For another architecture
  /// it takes one that can compile for that.
  llvm::Error open(const llvm::Triple &triple);

  std::string getPath(llvm::StringRef name) const {
    return folder + "/" + name.str();
  }
  llvm::Error write(llvm::StringRef name, llvm::StringRef contents) const;
  llvm::Expected<std::string> read(llvm::StringRef name) const;

  llvm::Error run(llvm::ArrayRef<std::string> arguments) const;

  /// Whether it has the target's C library and headers. A cross compiler may
  /// not.
  bool hasLibc() const;

private:
  /// What the compiler prints; empty if it fails.
  std::string ask(llvm::StringRef flag) const;
  bool adaptTo(const llvm::Triple &triple);

  bool cross = false;
  std::string folder;
  /// The path of the compiler, then the words that each run starts with.
  std::vector<std::string> command;
};

} // namespace mlir::qops

#endif // QOPS_TOOLS_QOPS_COMPILE_TOOLCHAIN_H
