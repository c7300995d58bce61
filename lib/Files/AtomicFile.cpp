//===- AtomicFile.cpp - Replacing files atomically ------------------------===//

#include "qops/Files/AtomicFile.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <filesystem>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace llvm;
using mlir::qops::AtomicFile;
using mlir::qops::AtomicFileSet;
namespace fs = sys::fs;

/// Linking from here is the only way to name an unnamed file without
/// privileges.
constexpr char kOpenFiles[] = "/proc/self/fd/";

namespace {
/// Writes to a file until that fails, or the file would grow too large.
class BoundedStream : public raw_ostream {
public:
  BoundedStream(int file, uint64_t maxBytes) : file(file), limit(maxBytes) {
    // A write past this limit would raise SIGXFSZ rather than fail.
    struct rlimit allowed;
    if (getrlimit(RLIMIT_FSIZE, &allowed) == 0)
      limit = std::min<uint64_t>(limit, allowed.rlim_cur);
  }

  std::error_code finish() {
    flush();
    // A network file system reports a failed write when a descriptor closes.
    if (!problem && close(fcntl(file, F_DUPFD_CLOEXEC, 0)) != 0)
      problem = errnoAsErrorCode();
    return problem;
  }

private:
  void write_impl(const char *bytes, size_t size) override {
    position += size;
    if (position > limit)
      problem = std::make_error_code(std::errc::file_too_large);
    for (StringRef rest(bytes, size); !problem && !rest.empty();) {
      ssize_t written =
          sys::RetryAfterSignal(-1, ::write, file, rest.data(), rest.size());
      if (written < 0)
        problem = errnoAsErrorCode();
      rest = rest.substr(written);
    }
  }
  uint64_t current_pos() const override { return position; }

  const int file;
  uint64_t position = 0, limit;
  std::error_code problem;
};
} // namespace

AtomicFile::~AtomicFile() {
  if (hasTempName)
    unlinkat(folder, tempName.c_str(), 0);
  if (file >= 0)
    close(file);
}

std::error_code AtomicFile::write(FilePrinter print, unsigned permissions,
                                  uint64_t maxBytes) {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC;
  if (fs::exists(kOpenFiles))
    file = openat(folder, ".", kFlags | O_TMPFILE, permissions);
  if (file < 0) {
    file = openat(folder, tempName.c_str(), kFlags | O_CREAT | O_EXCL,
                  permissions);
    if (file < 0)
      return errnoAsErrorCode();
    hasTempName = true;
  }
  BoundedStream os(file, maxBytes);
  print(os);
  return os.finish();
}

void AtomicFile::inheritPermissions() const {
  // Not every file system has permissions to set, so this may fail.
  struct stat old;
  if (fstatat(folder, name.c_str(), &old, 0) == 0)
    fchmod(file, old.st_mode & fs::all_all);
}

std::error_code AtomicFile::commit() {
  if (!hasTempName) {
    std::string self = kOpenFiles + std::to_string(file);
    auto linkAs = [&](const std::string &link) {
      return linkat(AT_FDCWD, self.c_str(), folder, link.c_str(),
                    AT_SYMLINK_FOLLOW) == 0;
    };
    if (linkAs(name))
      return {};
    // A link cannot replace a file; only a rename can.
    if (errno != EEXIST || !linkAs(tempName))
      return errnoAsErrorCode();
    hasTempName = true;
  }
  if (renameat(folder, tempName.c_str(), folder, name.c_str()) != 0)
    return errnoAsErrorCode();
  hasTempName = false;
  return {};
}

static Error cannotWrite(StringRef path, StringRef why) {
  return createStringError(path + " cannot be written: " + why);
}

static Error cannotWriteIf(std::error_code problem, StringRef path) {
  return problem ? cannotWrite(path, problem.message()) : Error::success();
}

AtomicFileSet::~AtomicFileSet() {
  files.clear();
  for (int folder : folders)
    close(folder);
}

/// Unlike `real_path`, this also follows a link to a file that is not there
/// yet.
static Expected<std::filesystem::path> followLinks(StringRef link) {
  constexpr int kMaxLinks = 40;
  std::filesystem::path path = std::filesystem::path(".") / link.str();
  for (int count = 0; count < kMaxLinks; ++count) {
    std::error_code isNoLink;
    std::filesystem::path next = read_symlink(path, isNoLink);
    if (isNoLink)
      return path;
    path = path.parent_path() / next;
  }
  return cannotWrite(link, "too many levels of symbolic links");
}

Error AtomicFileSet::write(StringRef path, StringRef contents,
                           bool isExecutable) {
  return write(path, [&](raw_ostream &os) { os << contents; }, isExecutable);
}

Error AtomicFileSet::write(StringRef path, FilePrinter print,
                           bool isExecutable) {
  if (path.empty() || path.contains('\0') ||
      (fs::exists(path) && !fs::is_regular_file(path)))
    return cannotWrite(path, "not a regular file");
  Expected<std::filesystem::path> target = followLinks(path);
  if (!target)
    return target.takeError();
  int folder =
      open(target->parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0)
    return cannotWriteIf(errnoAsErrorCode(), path);
  folders.push_back(folder);
  // Not derived from the target's name, which may already have the maximum
  // length.
  SmallString<32> tempName;
  fs::createUniquePath("qops-%%%%%%%%%%%%", tempName, /*MakeAbsolute=*/false);
  files.emplace_back(
      std::piecewise_construct, std::tuple(path.str()),
      std::tuple(folder, target->filename().string(), tempName.str().str()));
  return cannotWriteIf(
      files.back().second.write(print, isExecutable ? 0777 : 0666), path);
}

Error AtomicFileSet::commit() {
  for (auto &[path, file] : files) {
    file.inheritPermissions();
    if (Error error = cannotWriteIf(file.commit(), path))
      return error;
  }
  files.clear();
  return Error::success();
}

Error mlir::qops::replaceFile(StringRef path, StringRef contents) {
  return replaceFile(path, [&](raw_ostream &os) { os << contents; });
}

Error mlir::qops::replaceFile(StringRef path, FilePrinter print) {
  AtomicFileSet files;
  if (Error error = files.write(path, print))
    return error;
  return files.commit();
}

static Error finishWriting(raw_fd_ostream &os, StringRef name) {
  os.flush();
  std::error_code problem = os.error();
  os.clear_error();
  return cannotWriteIf(problem, name);
}

Error mlir::qops::writeFileOrDevice(StringRef path, FilePrinter print) {
  // A file that standard output is redirected to must be written in place,
  // since the shell holds it open.
  if (!fs::exists(path) ||
      (fs::is_regular_file(path) && !fs::equivalent(path, "/dev/stdout")))
    return replaceFile(path, print);
  std::error_code problem;
  raw_fd_ostream os(path, problem);
  if (problem)
    return cannotWriteIf(problem, path);
  print(os);
  return finishWriting(os, path);
}

Error mlir::qops::flushStandardOutput() {
  return finishWriting(outs(), "standard output");
}
