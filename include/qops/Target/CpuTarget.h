//===- CpuTarget.h - CPUs and their instructions, as data -------*- C++ -*-===//

#ifndef QOPS_TARGET_CPUTARGET_H
#define QOPS_TARGET_CPUTARGET_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace mlir::qops {

constexpr int64_t kCacheLineBytes = 64;

/// The most rows in an AMX tile register. Each row is one vector wide.
constexpr int64_t kTileRows = 16;

/// The elements that a dot-product instruction multiplies.
enum class DotOperands {
  /// Bytes of input by bytes of weights, each unsigned or signed.
  U8S8,
  S8S8,
  U8U8,
  /// Signed 16-bit integers.
  S16,
  F32,
};

constexpr int64_t getElementBytes(DotOperands operands) {
  return operands == DotOperands::F32   ? 4
         : operands == DotOperands::S16 ? 2
                                        : 1;
}

/// An instruction that does one step of a contraction: `acc[n] += sum(x[k] *
/// w[n][k])` over a few `k`, with a 32-bit lane for each `n`.
struct DotInstruction {
  /// The bytes that a step reads from one input row, or one weight column.
  int64_t getStepBytes() const { return depth * getElementBytes(operands); }

  bool takesBytes() const { return getElementBytes(operands) == 1; }
  bool takesTiles() const { return rows == kTileRows; }
  bool isInputSigned() const {
    return operands != DotOperands::U8S8 && operands != DotOperands::U8U8;
  }
  bool areWeightsSigned() const { return operands != DotOperands::U8U8; }

  llvm::StringLiteral name;
  DotOperands operands;
  /// The vector width that this table entry is for; 0 for any.
  int64_t bits;
  /// The LLVM feature that it needs; empty for none.
  llvm::StringLiteral feature;
  /// The LLVM intrinsic; empty if plain vector arithmetic is enough.
  llvm::StringLiteral intrinsic;
  /// Whether it adds to an accumulator operand itself.
  bool accumulates;
  /// Whether pairs of products are summed in saturating 16 bits, which is
  /// exact only for weights that are proved small enough.
  bool saturates;
  /// The number of `k` in a step; for most, as many as fill a lane.
  int64_t depth = 4 / getElementBytes(operands);
  /// How many steps one load of an input row serves. With more than one, the
  /// instruction selects its input from a register lane; otherwise the input is
  /// broadcast from memory.
  int64_t stepsPerLoad = 1;
  /// The input rows that it multiplies at once, which share its result's lanes.
  int64_t rows = 1;
};

/// A machine to generate code for.
struct CpuTarget {
  /// The target called `name`. `host` is the best one that this machine runs.
  static llvm::Expected<CpuTarget> lookup(llvm::StringRef name);

  /// Every name that `lookup` takes.
  static std::vector<llvm::StringRef> getNames();

  /// The name for which `lookup` gives this target again, with its tuning.
  std::string getOptionValue() const { return hasSparePipes ? "host" : name; }

  bool has(llvm::StringRef feature) const;
  bool isX86() const { return llvm::StringRef(triple).starts_with("x86_64"); }

  /// The features in LLVM's "+a,+b" form.
  std::string getFeatureString() const;

  /// What this machine lacks to run the target's code: features, or the
  /// architecture. Empty if it can.
  std::vector<std::string> getMissingOnHost() const;

  /// The 32-bit lanes in a vector.
  int64_t getLanes() const { return vectorBits / 32; }

  /// The target's vector instructions for `operands`, the best first.
  std::vector<const DotInstruction *> getDots(DotOperands operands) const;

  /// The target's instruction called `name`; null if it has none.
  const DotInstruction *findDot(llvm::StringRef name) const;

  /// The target's best vector instruction for `operands`; null if it has none.
  const DotInstruction *getDot(DotOperands operands) const;

  /// The target's AMX instruction for `operands`; null if it has none.
  const DotInstruction *getTileDot(DotOperands operands) const;

  /// The name of the table row, which is never `host`.
  std::string name;
  std::string triple;
  /// The LLVM CPU that fixes the baseline instruction set, and the one whose
  /// scheduling model is used.
  std::string cpu, tuneCpu;
  std::vector<std::string> features;
  int64_t vectorBits = 0;
  int64_t vectorRegisters = 0;
  /// The smallest data caches among the cores that this target stands for.
  int64_t l1Bytes = 0, l2Bytes = 0;
  /// These two are known only of `host`, and change no result. Whether at least
  /// half of the vector pipes can only add, convert and shuffle, as on every
  /// Zen; and whether it is Zen 1 or 2, where one pipe multiplies.
  bool hasSparePipes = false, isEarlyZen = false;
};

} // namespace mlir::qops

#endif // QOPS_TARGET_CPUTARGET_H
