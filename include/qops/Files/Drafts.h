//===- Drafts.h - Writing files whole or not at all -------------*- C++ -*-===//

#ifndef QOPS_FILES_DRAFTS_H
#define QOPS_FILES_DRAFTS_H

#include "llvm/Support/Error.h"

#include <list>

namespace mlir::qops {

using FilePrinter = llvm::function_ref<void(llvm::raw_ostream &)>;

/// A file that has no name until it is whole, so that a writer that is killed
/// leaves nothing behind.
class Draft {
public:
  /// It is to become `name` in the open directory `folder`. It goes by
  /// `spareName` for the moment between two system calls if it replaces a file,
  /// and from the start where files cannot be unnamed, as on NFS.
  Draft(int folder, std::string name, std::string spareName)
      : folder(folder), name(std::move(name)), spareName(std::move(spareName)) {
  }
  Draft(const Draft &) = delete;
  Draft &operator=(const Draft &) = delete;
  ~Draft();

  /// Creates and fills it. Fails if it would pass `mostBytes`, or the process's
  /// limit on the size of a file.
  std::error_code write(FilePrinter print, unsigned permissions,
                        uint64_t mostBytes = UINT64_MAX);

  /// Gives it the permissions of the file that it replaces, if there is one.
  void inheritPermissions() const;

  std::error_code commit();

private:
  const int folder;
  const std::string name, spareName;
  int file = -1;
  bool hasSpareName = false;
};

/// Several files, of which all that is likely to fail happens before the first
/// one changes. A link stays a link, and a file keeps its permissions.
class Drafts {
public:
  Drafts() = default;
  Drafts(const Drafts &) = delete;
  Drafts &operator=(const Drafts &) = delete;
  ~Drafts();

  llvm::Error write(llvm::StringRef path, llvm::StringRef contents,
                    bool isExecutable = false);
  llvm::Error write(llvm::StringRef path, FilePrinter print,
                    bool isExecutable = false);

  llvm::Error commit();

private:
  std::list<std::pair<std::string, Draft>> drafts;
  llvm::SmallVector<int> folders;
};

/// Writes one regular file, whole or not at all.
llvm::Error replaceFile(llvm::StringRef path, llvm::StringRef contents);
llvm::Error replaceFile(llvm::StringRef path, FilePrinter print);

/// The same, but a device or a pipe is written through.
llvm::Error writeFileOrDevice(llvm::StringRef path, FilePrinter print);

/// Returns a failed write to `outs()`, which LLVM would make fatal at exit.
llvm::Error flushStandardOutput();

} // namespace mlir::qops

#endif // QOPS_FILES_DRAFTS_H
