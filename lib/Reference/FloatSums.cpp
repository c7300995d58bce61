//===- FloatSums.cpp - Adding floats in the defined order -----------------===//

#include "FloatSums.h"

#include "Scalars.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;

Blocks::Blocks(ArrayRef<int64_t> loopSizes, int64_t mostTerms) {
  for (int64_t size : llvm::reverse(loopSizes)) {
    if (size == 0 || length < period)
      return;
    length *= std::min(size, mostTerms / length);
    period *= size;
  }
}

int64_t Blocks::getEnd(int64_t position) const {
  int64_t offset = position % period;
  return position - offset + std::min((offset / length + 1) * length, period);
}

Interleaved::Interleaved(Type type, bool multiplies, double initial)
    : type(type), multiplies(multiplies), total(initial) {
  partials.fill(multiplies);
}

/// A double has more than twice the bits of a narrower float, so rounding twice
/// does no harm.
double Interleaved::combine(double lhs, double rhs) const {
  return decodeFloat(encodeFloat(multiplies ? lhs * rhs : lhs + rhs, type),
                     type);
}

double Interleaved::combinePartials() const {
  std::array<double, kPartialSums> sums = partials;
  for (int64_t half = kPartialSums / 2; half > 0; half /= 2)
    for (int64_t i : llvm::seq(half))
      sums[i] = combine(sums[i], sums[i + half]);
  return sums[0];
}

void Interleaved::add(double term) {
  if (count == kBlockTerms && type.isF32() && !multiplies) {
    total += combinePartials();
    partials.fill(0);
    count = 0;
  }
  double &partial = partials[count++ % kPartialSums];
  partial = combine(partial, term);
}

double Interleaved::get() const { return combine(total, combinePartials()); }
