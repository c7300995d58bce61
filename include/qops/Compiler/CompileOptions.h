//===- CompileOptions.h - What to compile, and for what ---------*- C++ -*-===//

#ifndef QOPS_COMPILER_COMPILEOPTIONS_H
#define QOPS_COMPILER_COMPILEOPTIONS_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir::qops {

constexpr llvm::StringLiteral kReferenceTarget = "reference";
constexpr llvm::StringLiteral kCudaTarget = "cuda", kCudaSimTarget = "cuda-sim";

constexpr llvm::StringLiteral kDefaultTuningPath = "qops-tuning.txt";

struct CompileOptions {
  bool isCuda() const {
    return target == kCudaTarget || target == kCudaSimTarget;
  }

  /// Empty if the cost model chooses alone.
  std::string getTuningPath() const {
    return tune && tuning.empty() ? kDefaultTuningPath.str() : tuning;
  }

  /// A `CpuTarget`, `reference` for the interpreter, `cuda` or `cuda-sim`.
  std::string target = "host";
  /// When empty: `main`, or else the module's only public function.
  std::string entry;
  /// The most threads that one call uses; 0 for every usable CPU.
  int threads = 0;
  /// Runs the target's schedules on this machine; see `CpuPipelineOptions`.
  bool emulate = false;
  /// A `CudaChip`. When empty: the device's own for `cuda`, and the default one
  /// for `cuda-sim`.
  std::string chip{};
  /// Puts every quantized conv on NCHW4 and `dp4a`.
  bool dp4a = false;
  /// On a CPU, times each step of a call; see `Executable::getSteps`.
  bool profile = false;
  /// Whether a model may come from, and go to, the cache on disk.
  bool useCache = true;
  /// If not empty, stands for the module in the cache: a digest of all that it
  /// was made from. `Executable::load` then finds it without making it again.
  std::string origin{};
  /// What was printed while it was made, for `Executable::load` to repeat.
  std::string originRemarks{};
  /// Allows float sums in any order, and so on the tensor cores.
  bool reorderSums = false;
  /// The path of a file of the schedules that a GPU has chosen.
  std::string tuning{};
  /// First times the layers that this file lacks, and adds them; see Tuner.h.
  bool tune = false;
  /// Where they are timed. When negative: as in `Placement`.
  int device = -1;
  /// Whether caches are appended to in place, or are arrays like any other.
  bool hasCaches = true;
};

} // namespace mlir::qops

#endif // QOPS_COMPILER_COMPILEOPTIONS_H
