//===- TuningFile.h - The schedules that a GPU has chosen -------*- C++ -*-===//
//
//   # qops tuning file, version 1
//   sm_90 | rows 8, columns 64, ... | mma_16x32x64_1stages | 2.1 us, ...
//
// A line has a chip, a layer, a schedule and a note. Of two lines for one chip
// and layer the later counts, so files can be concatenated.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_GPU_TUNINGFILE_H
#define QOPS_LIB_CODEGEN_GPU_TUNINGFILE_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>
#include <vector>

namespace mlir::qops {

/// How the name of the stand-in driver's device begins.
constexpr StringLiteral kSimulatorName = "qops simulator";

class TuningFile {
public:
  struct Choice {
    bool isSimulated() const {
      return StringRef(note).contains(kSimulatorName);
    }

    std::string chip, layer, schedule, note;
    /// From 1.
    unsigned line = 0;
  };

  /// An error starts with the path and the line.
  static llvm::Expected<TuningFile> read(StringRef path,
                                         bool mayBeMissing = false);

  /// The same, for the passes to share; null if `path` is empty.
  static llvm::Expected<std::shared_ptr<const TuningFile>>
  open(StringRef path, bool mayBeMissing = false);

  /// Puts `choices` in the file as it is now, which it creates if need be. The
  /// file is replaced atomically, and writers take turns.
  static llvm::Expected<TuningFile> update(StringRef path,
                                           ArrayRef<Choice> choices);

  /// Null if there is none.
  const Choice *find(StringRef chip, StringRef layer) const;

  /// Those that it has choices for.
  SmallVector<StringRef> getChips() const;

  StringRef getPath() const { return path; }
  std::string getText() const;

private:
  llvm::Error parse(StringRef text);
  void set(Choice choice);

  std::string path;
  std::vector<std::string> lines;
  std::vector<Choice> choices;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_GPU_TUNINGFILE_H
