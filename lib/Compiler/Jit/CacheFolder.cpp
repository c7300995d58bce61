//===- CacheFolder.cpp - Files that many processes share ------------------===//

#include "CacheFolder.h"

#include "qops/Files/AtomicFile.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <dirent.h>
#include <fcntl.h>
#include <mutex>
#include <random>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace llvm;
using mlir::qops::CacheFolder;

constexpr int64_t kMaxBytes = int64_t(2) << 30;

/// Files are "KEY.qops", and a temporary file is "KEY.qops.NUMBER".
constexpr size_t kKeyDigits = 64;
constexpr StringLiteral kExtension = ".qops";

/// A temporary file of this age was left by a writer that died.
constexpr time_t kStaleSeconds = 3600;

/// The cache's folder; empty if caching is off.
static std::string getPath() {
  // The environment of a privileged program is chosen by someone else.
  if (getauxval(AT_SECURE))
    return "";
  if (const char *chosen = std::getenv("QOPS_CACHE_DIR"))
    return StringRef(chosen) == "off" ? "" : chosen;
  SmallString<128> path(StringRef(std::getenv("XDG_CACHE_HOME")));
  if (!sys::path::is_absolute(path)) {
    if (!sys::path::home_directory(path) || !sys::path::is_absolute(path))
      return "";
    sys::path::append(path, ".cache");
  }
  // Beside the models that the examples download.
  sys::path::append(path, "qops", "compiled");
  return path.str().str();
}

static bool isPrivate(const struct stat &status) {
  return status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

std::unique_ptr<CacheFolder> CacheFolder::open() {
  std::string path = getPath();
  if (path.empty())
    return nullptr;
  // NOLINTNEXTLINE(bugprone-unused-return-value): `open` fails too.
  (void)sys::fs::create_directories(path, /*IgnoreExisting=*/true,
                                    sys::fs::owner_all);
  int descriptor = ::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0)
    return nullptr;
  auto cache = std::make_unique<CacheFolder>(descriptor);
  struct stat status;
  if (fstat(descriptor, &status) == 0 && isPrivate(status))
    return cache;
  static std::once_flag warned;
  std::call_once(warned, [&] {
    errs() << path
           << ": warning: compiled models are not cached here, because other "
              "users can write to this folder; set QOPS_CACHE_DIR\n";
  });
  return nullptr;
}

CacheFolder::~CacheFolder() { close(folder); }

std::unique_ptr<MemoryBuffer> CacheFolder::read(StringRef key) const {
  std::string name = (key + kExtension).str();
  int file = openat(folder, name.c_str(),
                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0)
    return nullptr;
  scope_exit closeFile([&] { close(file); });
  struct stat status;
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
      !isPrivate(status) || status.st_size > kMaxBytes)
    return nullptr;
  // Marks it as recently used, for eviction.
  futimens(file, nullptr);
  // These flags keep it from being mapped, and changing after it was checked.
  auto contents = MemoryBuffer::getOpenFile(file, name, status.st_size,
                                            /*RequiresNullTerminator=*/true,
                                            /*IsVolatile=*/true);
  return contents ? std::move(*contents) : nullptr;
}

void CacheFolder::write(StringRef key,
                        function_ref<void(raw_ostream &)> fill) const {
  std::string name = (key + kExtension).str();
  AtomicFile file(folder, name,
                  name + "." + std::to_string(std::random_device()()));
  if (!file.write(fill, S_IRUSR | S_IWUSR, kMaxBytes))
    std::ignore = file.commit();
  evict();
}

/// Removes the least recently used entries, and stale temporary files. Files
/// with other names are left alone.
void CacheFolder::evict() const {
  int listed = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  DIR *listing = listed < 0 ? nullptr : fdopendir(listed);
  if (!listing)
    return;
  std::vector<std::tuple<time_t, int64_t, std::string, int64_t>> files;
  int64_t total = 0;
  while (const dirent *entry = readdir(listing)) {
    StringRef name = entry->d_name, suffix = name.substr(kKeyDigits);
    struct stat status;
    if (!all_of(name.take_front(kKeyDigits), isHexDigit) ||
        !suffix.consume_front(kExtension) ||
        fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    if (suffix.empty()) {
      files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, name,
                         status.st_size);
      total += status.st_size;
    } else if (suffix.consume_front(".") && all_of(suffix, isDigit) &&
               time(nullptr) - status.st_mtime > kStaleSeconds) {
      unlinkat(folder, entry->d_name, 0);
    }
  }
  closedir(listing);
  sort(files);
  for (const auto &[seconds, nanoseconds, name, size] : files) {
    if (total <= kMaxBytes)
      break;
    unlinkat(folder, name.c_str(), 0);
    total -= size;
  }
}
