//===- Math.h - Functions such as exp, as formulas --------------*- C++ -*-===//
//
// No two C libraries give the same bits, and a GPU has none. So each function
// is defined as a list of operations that IEEE 754 defines exactly, with no
// branch. The reference evaluates that list, and the compiler emits it.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_NUMERICS_MATH_H
#define QOPS_NUMERICS_MATH_H

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace mlir::qops::numerics {

struct Formula {
  enum class Kind : uint8_t { Flag, Integer, Float };

  /// Comparisons with NaN are false, and integers are signed.
  enum class Op : uint8_t {
    Argument,
    Constant,
    Add,
    Sub,
    Mul,
    Div,
    Fma,
    Negate,
    Abs,
    Sqrt,
    Floor,
    CopySign,
    Less,
    Equal,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    Select,
    Bitcast,
    ToFloat
  };

  struct Step {
    Op op;
    /// Of the result.
    Kind kind;
    /// The positions of earlier steps; 0 where there is no operand.
    std::array<uint16_t, 3> operands = {};
    /// The bits of a constant, or the number of an argument.
    uint64_t payload = 0;
  };

  /// Takes and gives the bits of numbers of `width`.
  uint64_t evaluate(uint64_t first, uint64_t second = 0) const;

  /// The bits of every integer and float in the formula: 32 or 64.
  unsigned width;
  std::vector<Step> steps = {};
  /// The position of the step that gives the result.
  uint16_t result = 0;
};

/// The formula for the op called `name`, such as `math.exp`; else null. Unless
/// it is for `f64`, its result is to be rounded to `f32`, and from there to a
/// narrower type.
const Formula *findFormula(std::string_view name, bool isF64);

float exp(float x);
double exp(double x);

} // namespace mlir::qops::numerics

#endif // QOPS_NUMERICS_MATH_H
