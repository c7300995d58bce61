//===- FloatSums.h - Adding floats in the defined order ---------*- C++ -*-===//

#ifndef QOPS_LIB_REFERENCE_FLOATSUMS_H
#define QOPS_LIB_REFERENCE_FLOATSUMS_H

#include "qops/Dialect/IR/FloatSums.h"

#include <array>
#include <cmath>

namespace mlir::qops::reference {

/// How nested loops are cut into blocks. A term's position counts through all
/// the loops, and the terms of a block are consecutive.
class Blocks {
public:
  Blocks(ArrayRef<int64_t> loopSizes, int64_t mostTerms);

  /// Where the block with the term at `position` ends.
  int64_t getEnd(int64_t position) const;

private:
  /// Each `period` terms, the inner loops start over, and so does a block.
  int64_t length = 1, period = 1;
};

/// An `f32` sum whose terms are added one after another.
class Chain {
public:
  Chain(const Blocks &blocks, float initial)
      : blocks(blocks), end(blocks.getEnd(0)), sum(initial) {}

  /// Adds `term * factor`, rounding once. Positions must rise.
  void add(int64_t position, float term, float factor) {
    advance(position);
    sum = std::fma(term, factor, sum);
  }

  /// Adds a plain term, which is in `f64` after the first block.
  void add(int64_t position, float term) {
    advance(position);
    if (isFirstBlock)
      sum += term;
    else
      wideSum += term;
  }

  float get() const { return static_cast<float>(total + sum + wideSum); }

private:
  void advance(int64_t position) {
    if (position < end)
      return;
    total = total + std::exchange(sum, 0) + std::exchange(wideSum, -0.0);
    end = blocks.getEnd(position);
    isFirstBlock = false;
  }

  Blocks blocks;
  int64_t end;
  bool isFirstBlock = true;
  float sum;
  double wideSum = -0.0;
  /// Of the blocks before this one. Adding to -0 changes nothing, not even -0.
  double total = -0.0;
};

/// A sum or a product of floats of any `type`, whose terms are interleaved.
class Interleaved {
public:
  Interleaved(Type type, bool multiplies, double initial);

  void add(double term);
  double get() const;

private:
  double combine(double lhs, double rhs) const;
  double combinePartials() const;

  Type type;
  bool multiplies;
  /// The initial value, plus the blocks before this one.
  double total;
  int64_t count = 0;
  std::array<double, kPartialSums> partials = {};
};

} // namespace mlir::qops::reference

#endif // QOPS_LIB_REFERENCE_FLOATSUMS_H
