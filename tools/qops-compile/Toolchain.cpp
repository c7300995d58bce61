//===- Toolchain.cpp - The system's C compiler, in a folder ---------------===//

#include "Toolchain.h"

#include "qops/Files/AtomicFile.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;
using mlir::qops::Toolchain;
namespace fs = sys::fs;

constexpr StringLiteral kLog = "log";

Toolchain::~Toolchain() {
  if (!folder.empty())
    std::ignore = fs::remove_directories(folder);
}

std::string Toolchain::ask(StringRef flag) const {
  if (errorToBool(run(flag.str())))
    return "";
  return StringRef(expectedToOptional(read(kLog)).value_or("")).trim().str();
}

/// False if the compiler is only for another architecture.
bool Toolchain::adaptTo(const Triple &triple) {
  if (Triple(ask("-dumpmachine")).getArch() == triple.getArch())
    return true;
  // Clang is for all of them, and so is its own linker.
  command.insert(command.end(),
                 {"--target=" + triple.getArchName().str() + "-linux-gnu",
                  "-fuse-ld=lld", "-Qunused-arguments"});
  return Triple(ask("-dumpmachine")).getArch() == triple.getArch();
}

Error Toolchain::open(const Triple &triple) {
  SmallString<128> created;
  if (std::error_code problem = fs::createUniqueDirectory("qops", created))
    return createStringError("cannot make a temporary folder: " +
                             problem.message());
  folder = created.str();

  cross = triple.getArch() != Triple(sys::getProcessTriple()).getArch();
  std::string chosen = sys::Process::GetEnv("CC").value_or("");
  SmallVector<StringRef> words;
  SplitString(chosen, words);
  if (!words.empty()) {
    ErrorOr<std::string> path = sys::findProgramByName(words.front());
    if (!path || !fs::can_execute(*path))
      return createStringError("cannot find '" + words.front() +
                               "', the C compiler that CC names");
    words.front() = *path;
    command.assign(words.begin(), words.end());
    if (!cross || adaptTo(triple))
      return Error::success();
  }

  std::string gcc = triple.getArchName().str() + "-linux-gnu-gcc";
  for (StringRef name :
       cross ? SmallVector<StringRef>{gcc, "clang-22", "clang"}
             : SmallVector<StringRef>{"cc", "gcc", "clang", "clang-22"})
    if (ErrorOr<std::string> path = sys::findProgramByName(name)) {
      command = {*path};
      if (!cross || adaptTo(triple))
        return Error::success();
    }
  return createStringError(
      "linking a library needs a C compiler: put " +
      (cross ? gcc + ", or clang with lld," : "cc, gcc or clang") +
      " on PATH, or name one in CC");
}

Error Toolchain::write(StringRef name, StringRef contents) const {
  std::string path = getPath(name);
  // If this fails, so does the writing, which says why.
  std::ignore = fs::create_directories(sys::path::parent_path(path));
  return replaceFile(path, contents);
}

Expected<std::string> Toolchain::read(StringRef name) const {
  auto contents = MemoryBuffer::getFile(getPath(name));
  if (!contents)
    return createStringError(command.front() + " wrote no library: " +
                             contents.getError().message());
  return (*contents)->getBuffer().str();
}

Error Toolchain::run(ArrayRef<std::string> arguments) const {
  SmallVector<StringRef> words(command.begin(), command.end());
  append_range(words, arguments);
  std::string log = getPath(kLog), problem;
  // A redirection does not truncate.
  std::ignore = fs::remove(log);
  int status = sys::ExecuteAndWait(words.front(), words, std::nullopt,
                                   {StringRef(), log, log}, 0, 0, &problem);
  if (status == 0)
    return Error::success();
  if (auto output = MemoryBuffer::getFile(log); output && status > 0)
    problem = (*output)->getBuffer().trim();
  return createStringError(words.front() + " could not link the library" +
                           (problem.empty() ? "" : ": ") + problem);
}

bool Toolchain::hasLibc() const {
  // Only a link tells: a cross compiler may find this machine's libc.so.
  return !cross ||
         !errorToBool(run({"-shared", "-nostdlib", "-x", "c", "/dev/null",
                           "-lc", "-o", getPath("probe.so")}));
}
