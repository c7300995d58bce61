//===- CacheFolder.h - Files that many processes share ----------*- C++ -*-===//
//
// There are no locks. A file gets its name only once it is whole, and a reader
// keeps the one that it opened, whoever replaces or evicts it meanwhile.
//
// `llvm::pruneCache` cannot evict here. It sees only files named "llvmcache-*",
// and opens the folder by path, which may no longer be the one we checked.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_JIT_CACHEFOLDER_H
#define QOPS_LIB_COMPILER_JIT_CACHEFOLDER_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

namespace mlir::qops {

class CacheFolder {
public:
  /// The user's; null if it is turned off, cannot be made or cannot be trusted.
  static std::unique_ptr<CacheFolder> open();

  explicit CacheFolder(int descriptor) : folder(descriptor) {}
  CacheFolder(const CacheFolder &) = delete;
  CacheFolder &operator=(const CacheFolder &) = delete;
  ~CacheFolder();

  /// Null if there is no such file that only this user can have written.
  std::unique_ptr<llvm::MemoryBuffer> read(llvm::StringRef key) const;

  /// Does nothing if it fails. `key` is a digest in hexadecimal.
  void write(llvm::StringRef key,
             llvm::function_ref<void(llvm::raw_ostream &)> fill) const;

private:
  void evict() const;

  /// Files are opened from here, so the folder stays the one that was checked.
  const int folder;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_JIT_CACHEFOLDER_H
