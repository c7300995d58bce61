//===- Program.h - PTX, decoded for execution -------------------*- C++ -*-===//
//
// Every operand is a row of a warp's register file, which holds 32 bits for
// each lane. Immediates, the addresses of variables and special registers get
// rows too, so that an instruction need not ask what its operands are.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CUDASIM_PROGRAM_H
#define QOPS_LIB_CUDASIM_PROGRAM_H

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mlir::qops::sim {

struct Instruction;
class Warp;

constexpr unsigned kWarpSize = 32;

/// Where shared memory starts. A null pointer does not reach it.
constexpr uint32_t kSharedBase = 1024;

struct Type {
  enum Kind : uint8_t { Bits, Unsigned, Signed, Float, BFloat, Predicate };

  /// Takes a name without its dot, such as `f16x2`.
  static std::optional<Type> parse(std::string_view name);

  bool isFloat() const { return kind == Float || kind == BFloat; }
  bool isSigned() const { return kind == Signed; }
  unsigned getBits() const { return elementBits * elements; }

  Kind kind = Bits;
  uint8_t elementBits = 0, elements = 1;
};

constexpr Type kPredicate = {Type::Predicate, 1}, kU32 = {Type::Unsigned, 32};

enum class Space : uint8_t { Global, Shared, Local, Const, Param, Generic };

/// A true predicate is all ones. Bits above a register's width mean nothing.
struct Operand {
  uint32_t row : 31;
  /// Whether the next row holds 32 more bits.
  uint32_t isWide : 1;
};

using Handler = void (*)(Warp &, const Instruction &);

struct Instruction {
  Handler execute = nullptr;
  /// In the order written, with vectors flattened.
  std::array<Operand, 14> operands = {};
  uint8_t operandCount = 0;
  /// The accumulators of a `wgmma`, which are not among the operands.
  std::vector<Operand> sums;
  std::optional<Operand> guard;
  bool isGuardNegated = false;

  /// What the modifiers said, in terms that the decoder and its handler share.
  Type type, sourceType;
  Space space = Space::Generic;
  uint8_t mode = 0, count = 0;
  bool flag = false;
  /// Added to the addresses, in the order written.
  std::array<int64_t, 2> offsets = {};

  /// Where it may jump, and whether it never reaches the next instruction if
  /// its guard holds.
  std::vector<uint32_t> targets;
  bool isTerminator = false;
  /// Whether it waits for other lanes.
  bool isConvergent = false;
  /// Whether it is a barrier that all its threads must reach at one place, and
  /// whether it only copies a register.
  bool isAligned = false, isMove = false;

  /// Of lanes that have parted, those with the lowest rank run first, and may
  /// meet the others at the start of a basic block.
  uint32_t rank = 0;
  bool startsBlock = false, isInLoop = false;
  uint32_t line = 0;
};

using Dim3 = std::array<uint32_t, 3>;

inline uint64_t getVolume(Dim3 size) {
  return uint64_t(size[0]) * size[1] * size[2];
}

inline uint64_t alignTo(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// The special registers have the first rows, three for those with x, y and z.
enum SpecialRow : uint32_t {
  ThreadRow = 0,
  BlockSizeRow = 3,
  BlockRow = 6,
  GridSizeRow = 9,
  LaneRow = 12,
  DynamicSharedBytesRow,
  CarryRow,
  /// Two rows for results that nobody wants.
  SinkRow,
  FirstFreeRow = SinkRow + 2,
};

struct Kernel {
  struct Parameter {
    uint32_t offset, bytes;
  };
  struct Constant {
    Operand operand;
    uint64_t value;
  };

  std::string name;
  /// Starts with a placeholder that is never executed, so that every loop has a
  /// block before it, and ends with an exit.
  std::vector<Instruction> code;
  std::vector<Constant> constants;
  uint32_t rows = FirstFreeRow;
  std::vector<Parameter> parameters;
  uint64_t parameterBytes = 0, localBytes = 0;
  /// Padded, so that the dynamic bytes follow at their alignment.
  uint64_t staticSharedBytes = 0;
  std::optional<Dim3> maxThreads, requiredThreads;
};

/// Versions are ten times the major number, plus the minor.
struct Target {
  int capability = 0, ptxVersion = 0;
  /// Whether it is `sm_90a`, which no other chip runs.
  bool isHopperOnly = false;
};

struct Program {
  Target target;
  std::vector<Kernel> kernels;
  std::vector<uint8_t> constMemory;
};

/// Puts a variable in global memory, as its initializer and then zeros, and
/// returns its address.
using DefineGlobal =
    std::function<uint64_t(const std::vector<uint8_t> &, uint64_t bytes)>;

Program parseProgram(std::string_view ptx, const DefineGlobal &defineGlobal);

/// Fills in each instruction's `rank`, `startsBlock` and `isInLoop`.
void analyzeControlFlow(std::vector<Instruction> &code);

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_PROGRAM_H
