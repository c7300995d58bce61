//===- AtomicFile.h - Replacing files atomically ----------------*- C++ -*-===//
//
// A reader sees the old file or the whole new one, and a writer that is killed
// leaves nothing behind. `llvm::writeToOutput` gives only the first of these,
// since its temporary file has a name. It also replaces a symbolic link rather
// than its target, and resets the permissions.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_FILES_ATOMICFILE_H
#define QOPS_FILES_ATOMICFILE_H

#include "llvm/Support/Error.h"

#include <list>

namespace mlir::qops {

using FilePrinter = llvm::function_ref<void(llvm::raw_ostream &)>;

/// A file that is written without a name (`O_TMPFILE`), and gets one when it is
/// committed. Otherwise it is discarded.
class AtomicFile {
public:
  /// It will be `name` in the open directory `folder`. It is called `tempName`
  /// between two system calls if it replaces a file, and from the start on a
  /// file system without unnamed files, such as NFS.
  AtomicFile(int folder, std::string name, std::string tempName)
      : folder(folder), name(std::move(name)), tempName(std::move(tempName)) {}
  AtomicFile(const AtomicFile &) = delete;
  AtomicFile &operator=(const AtomicFile &) = delete;
  ~AtomicFile();

  /// Creates and fills the file. Fails if it would exceed `maxBytes`, or the
  /// process's limit on file size.
  std::error_code write(FilePrinter print, unsigned permissions,
                        uint64_t maxBytes = UINT64_MAX);

  /// Gives it the permissions of the file that it replaces, if there is one.
  void inheritPermissions() const;

  std::error_code commit();

private:
  const int folder;
  const std::string name, tempName;
  int file = -1;
  bool hasTempName = false;
};

/// Writes several files before it replaces any, so that a failed write changes
/// none. A symbolic link stays a link, and a file keeps its permissions.
class AtomicFileSet {
public:
  AtomicFileSet() = default;
  AtomicFileSet(const AtomicFileSet &) = delete;
  AtomicFileSet &operator=(const AtomicFileSet &) = delete;
  ~AtomicFileSet();

  llvm::Error write(llvm::StringRef path, llvm::StringRef contents,
                    bool isExecutable = false);
  llvm::Error write(llvm::StringRef path, FilePrinter print,
                    bool isExecutable = false);

  llvm::Error commit();

private:
  std::list<std::pair<std::string, AtomicFile>> files;
  llvm::SmallVector<int> folders;
};

/// Creates or replaces one regular file, atomically.
llvm::Error replaceFile(llvm::StringRef path, llvm::StringRef contents);
llvm::Error replaceFile(llvm::StringRef path, FilePrinter print);

/// The same, but it writes straight to a device or a pipe.
llvm::Error writeFileOrDevice(llvm::StringRef path, FilePrinter print);

/// Reports a failed write to `outs()`, which LLVM would make fatal at exit.
llvm::Error flushStandardOutput();

} // namespace mlir::qops

#endif // QOPS_FILES_ATOMICFILE_H
