//===- TuningFile.cpp - The schedules that a GPU has chosen ---------------===//

#include "TuningFile.h"

#include "qops/Files/AtomicFile.h"
#include "qops/Files/Text.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

constexpr StringLiteral kOpening = "# qops tuning file, version ";
constexpr StringLiteral kVersion = "1";
constexpr StringLiteral kColumns = "chip | layer | schedule | note";

Error TuningFile::parse(StringRef text) {
  if (text.trim().empty()) {
    lines = {(kOpening + kVersion).str(), ("# " + kColumns).str()};
    return Error::success();
  }
  bool isOpened = false;
  for (StringRef line : llvm::split(text.rtrim(), '\n')) {
    // A file that was appended to this one may have a byte order mark.
    line.consume_front("\xEF\xBB\xBF");
    line = line.trim();
    lines.push_back(line.str());
    auto refuse = [&](const Twine &problem) {
      return createStringError(path + ":" + Twine(lines.size()) + ": " +
                               problem);
    };
    if (line.consume_front(kOpening)) {
      if (line != kVersion)
        return refuse("this tuning file has version " + line + ", expected " +
                      kVersion + "; remove it, and tune again");
      isOpened = true;
      continue;
    }
    if (!isOpened && !line.empty())
      return refuse("this is no tuning file, which starts with '" + kOpening +
                    kVersion + "'");
    if (line.empty() || line.starts_with("#"))
      continue;
    SmallVector<StringRef> fields;
    line.split(fields, '|', /*MaxSplit=*/3);
    fields.resize(4);
    for (StringRef &field : fields)
      field = field.trim();
    if (!fields[0].starts_with("sm_") || fields[1].empty() || fields[2].empty())
      return refuse("expected '" + kColumns + "', with a chip such as sm_90");
    choices.push_back({fields[0].str(), fields[1].str(), fields[2].str(),
                       fields[3].str(), static_cast<unsigned>(lines.size())});
  }
  return Error::success();
}

Expected<TuningFile> TuningFile::read(StringRef path, bool mayBeMissing) {
  TuningFile file;
  file.path = path;
  // Reading a pipe or a device might never end.
  bool isOther = false;
  if (!llvm::sys::fs::is_other(path, isOther) && isOther)
    return createStringError(path + ": a tuning file must be a regular file");
  auto buffer = llvm::MemoryBuffer::getFileAsStream(path);
  StringRef text;
  std::string storage;
  if (buffer) {
    if (Error error =
            decodeText((*buffer)->getBuffer(), path, storage).moveInto(text))
      return error;
  } else if (!mayBeMissing ||
             buffer.getError() != std::errc::no_such_file_or_directory) {
    return createStringError(
        path + ": cannot read the tuning file: " + buffer.getError().message());
  }
  if (Error error = file.parse(text))
    return error;
  return file;
}

Expected<std::shared_ptr<const TuningFile>>
TuningFile::open(StringRef path, bool mayBeMissing) {
  if (path.empty())
    return nullptr;
  Expected<TuningFile> file = read(path, mayBeMissing);
  if (!file)
    return file.takeError();
  return std::make_shared<const TuningFile>(std::move(*file));
}

void TuningFile::set(Choice choice) {
  const Choice *old = find(choice.chip, choice.layer);
  if (!old)
    lines.emplace_back();
  choice.line = old ? old->line : lines.size();
  lines[choice.line - 1] = llvm::join_items(" | ", choice.chip, choice.layer,
                                            choice.schedule, choice.note);
  choices.push_back(std::move(choice));
}

Expected<TuningFile> TuningFile::update(StringRef path,
                                        ArrayRef<Choice> choices) {
  // The file's own lock would go when it is replaced. Where a folder cannot be
  // locked, a writer may undo another's latest line, which is then timed again.
  std::string parent = llvm::sys::path::parent_path(path).str();
  int folder = ::open(parent.empty() ? "." : parent.c_str(),
                      O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder >= 0)
    flock(folder, LOCK_EX);
  llvm::scope_exit unlock([&] {
    if (folder >= 0) {
      flock(folder, LOCK_UN);
      close(folder);
    }
  });

  Expected<TuningFile> file = read(path, /*mayBeMissing=*/true);
  if (!file)
    return file;
  for (const Choice &choice : choices)
    file->set(choice);
  if (Error error = replaceFile(path, file->getText()))
    return error;
  return file;
}

const TuningFile::Choice *TuningFile::find(StringRef chip,
                                           StringRef layer) const {
  for (const Choice &choice : llvm::reverse(choices))
    if (choice.chip == chip && choice.layer == layer)
      return &choice;
  return nullptr;
}

SmallVector<StringRef> TuningFile::getChips() const {
  SetVector<StringRef> chips;
  for (const Choice &choice : choices)
    chips.insert(choice.chip);
  return llvm::to_vector(chips);
}

std::string TuningFile::getText() const {
  return llvm::join(lines, "\n") + "\n";
}
