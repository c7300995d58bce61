//===- Drafts.cpp - Writing files whole or not at all ---------------------===//

#include "qops/Files/Drafts.h"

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
using mlir::qops::Draft;
using mlir::qops::Drafts;
namespace fs = sys::fs;

/// Only through here can an ordinary user give a name to an unnamed file.
constexpr char kOpenFiles[] = "/proc/self/fd/";

namespace {
/// Writes to a file until that fails, or the file would grow too large.
class BoundedStream : public raw_ostream {
public:
  BoundedStream(int file, uint64_t mostBytes) : file(file), limit(mostBytes) {
    // To pass this limit is not an error but a signal.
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

Draft::~Draft() {
  if (hasSpareName)
    unlinkat(folder, spareName.c_str(), 0);
  if (file >= 0)
    close(file);
}

std::error_code Draft::write(FilePrinter print, unsigned permissions,
                             uint64_t mostBytes) {
  constexpr int kFlags = O_WRONLY | O_CLOEXEC;
  if (fs::exists(kOpenFiles))
    file = openat(folder, ".", kFlags | O_TMPFILE, permissions);
  if (file < 0) {
    file = openat(folder, spareName.c_str(), kFlags | O_CREAT | O_EXCL,
                  permissions);
    if (file < 0)
      return errnoAsErrorCode();
    hasSpareName = true;
  }
  BoundedStream os(file, mostBytes);
  print(os);
  return os.finish();
}

void Draft::inheritPermissions() const {
  // Not every file system has permissions to set, so this may fail.
  struct stat old;
  if (fstatat(folder, name.c_str(), &old, 0) == 0)
    fchmod(file, old.st_mode & fs::all_all);
}

std::error_code Draft::commit() {
  if (!hasSpareName) {
    std::string self = kOpenFiles + std::to_string(file);
    auto linkAs = [&](const std::string &link) {
      return linkat(AT_FDCWD, self.c_str(), folder, link.c_str(),
                    AT_SYMLINK_FOLLOW) == 0;
    };
    if (linkAs(name))
      return {};
    // A link cannot replace a file; only a rename can.
    if (errno != EEXIST || !linkAs(spareName))
      return errnoAsErrorCode();
    hasSpareName = true;
  }
  if (renameat(folder, spareName.c_str(), folder, name.c_str()) != 0)
    return errnoAsErrorCode();
  hasSpareName = false;
  return {};
}

static Error cannotWrite(StringRef path, StringRef why) {
  return createStringError(path + " cannot be written: " + why);
}

static Error cannotWriteIf(std::error_code problem, StringRef path) {
  return problem ? cannotWrite(path, problem.message()) : Error::success();
}

Drafts::~Drafts() {
  drafts.clear();
  for (int folder : folders)
    close(folder);
}

/// Unlike `real_path`, this also follows a link to a file that is not there
/// yet.
static Expected<std::filesystem::path> followLinks(StringRef link) {
  constexpr int kMostLinks = 40;
  std::filesystem::path path = std::filesystem::path(".") / link.str();
  for (int count = 0; count < kMostLinks; ++count) {
    std::error_code isNoLink;
    std::filesystem::path next = read_symlink(path, isNoLink);
    if (isNoLink)
      return path;
    path = path.parent_path() / next;
  }
  return cannotWrite(link, "too many levels of symbolic links");
}

Error Drafts::write(StringRef path, StringRef contents, bool isExecutable) {
  return write(path, [&](raw_ostream &os) { os << contents; }, isExecutable);
}

Error Drafts::write(StringRef path, FilePrinter print, bool isExecutable) {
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
  // This name is short, since the target's may be as long as any can be.
  SmallString<32> spareName;
  fs::createUniquePath("qops-%%%%%%%%%%%%", spareName, /*MakeAbsolute=*/false);
  drafts.emplace_back(
      std::piecewise_construct, std::tuple(path.str()),
      std::tuple(folder, target->filename().string(), spareName.str().str()));
  return cannotWriteIf(
      drafts.back().second.write(print, isExecutable ? 0777 : 0666), path);
}

Error Drafts::commit() {
  for (auto &[path, draft] : drafts) {
    draft.inheritPermissions();
    if (Error error = cannotWriteIf(draft.commit(), path))
      return error;
  }
  drafts.clear();
  return Error::success();
}

Error mlir::qops::replaceFile(StringRef path, StringRef contents) {
  return replaceFile(path, [&](raw_ostream &os) { os << contents; });
}

Error mlir::qops::replaceFile(StringRef path, FilePrinter print) {
  Drafts drafts;
  if (Error error = drafts.write(path, print))
    return error;
  return drafts.commit();
}

static Error finishWriting(raw_fd_ostream &os, StringRef name) {
  os.flush();
  std::error_code problem = os.error();
  os.clear_error();
  return cannotWriteIf(problem, name);
}

Error mlir::qops::writeFileOrDevice(StringRef path, FilePrinter print) {
  // Whoever redirected standard output to a file still holds the old one open.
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
