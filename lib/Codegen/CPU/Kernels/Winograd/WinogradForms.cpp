//===- WinogradForms.cpp - Winograd's algorithm in integers ---------------===//

#include "WinogradForms.h"

using namespace mlir;
using namespace mlir::qops;

//      1  0 -1  0
// B =  0  1  1  0      A = 1  1  1  0
//      0 -1  1  0          0  1 -1 -1
//      0  1  0 -1

static SmallVector<Value> transformFourInputs(ScalarBuilder &b,
                                              ArrayRef<Value> d) {
  return {b.sub(d[0], d[2]), b.add(d[1], d[2]), b.sub(d[2], d[1]),
          b.sub(d[1], d[3])};
}

static SmallVector<Value> transformFourSums(ScalarBuilder &b,
                                            ArrayRef<Value> m) {
  return {b.add(b.add(m[0], m[1]), m[2]), b.sub(b.sub(m[1], m[2]), m[3])};
}

//      2  3 -4 -3  2  0
//      0 -2 -5 -1  2  0          1  1  1  1  8  0
// B =  0  2  1 -5  2  0      A = 0  1 -1  2 -4  0
//      0 -1 -2  1  2  0          0  1  1  4  2  0
//      0  2 -1 -2  1  0          0  1 -1  8 -1  1
//      0  2  3 -4 -3  2
//
// Transformed weights are within 7^2 * 383 of zero, and transformed inputs
// within 14^2 * 128. That holds for unsigned inputs too: the rows of B whose
// magnitudes add up to 14 sum to 0, and those of the others reach only 10.

static SmallVector<Value> transformSixInputs(ScalarBuilder &b,
                                             ArrayRef<Value> d) {
  auto e = llvm::map_to_vector(llvm::seq(4),
                               [&](int i) { return b.sub(d[i + 2], d[i]); });
  Value twice1 = b.mul(e[1], 2), twice2 = b.mul(e[2], 2);
  Value odd = b.sub(twice1, b.mul(d[2], 3)),
        even = b.sub(twice2, b.mul(d[3], 3));
  Value atTwo = b.add(e[1], twice2), atHalf = b.sub(e[2], twice1);
  return {b.add(b.mul(b.sub(atHalf, e[0]), 2), e[1]),
          b.add(even, odd),
          b.sub(even, odd),
          atTwo,
          atHalf,
          b.add(b.mul(b.sub(e[3], atTwo), 2), e[2])};
}

static SmallVector<Value> transformSixSums(ScalarBuilder &b,
                                           ArrayRef<Value> m) {
  Value even = b.add(m[1], m[2]), odd = b.sub(m[1], m[2]);
  // With p = 2 m3 + m4 and q = m3 - 2 m4, the outer rows follow from the inner.
  Value p = b.add(b.mul(m[3], 2), m[4]), q = b.sub(m[3], b.mul(m[4], 2));
  Value twiceP = b.mul(p, 2), twiceQ = b.mul(q, 2);
  Value second = b.add(odd, twiceQ), third = b.add(even, twiceP);
  return {b.sub(b.sub(b.add(m[0], third), twiceQ), q), second, third,
          b.add(b.add(b.add(m[5], second), twiceP), p)};
}

ArrayRef<WinogradForm> WinogradForm::getAll() {
  // clang-format off
  static constexpr int16_t kFourWeights[] = {
      2,  0, 0,
      1,  1, 1,
      1, -1, 1,
      0,  0, 2};
  static constexpr int16_t kSixWeights[] = {
      1,  0, 0,
      1,  1, 1,
      1, -1, 1,
      1,  2, 4,
      4, -2, 1,
      0,  0, 1};
  // clang-format on
  static constexpr int16_t kFourDivisors[] = {1, 1, 1, 1};
  static constexpr int16_t kSixDivisors[] = {1, -3, 3, 15, -15, 1};
  static const WinogradForm kForms[] = {
      {2, transformFourInputs, transformFourSums, kFourWeights, kFourDivisors,
       100, 90},
      {4, transformSixInputs, transformSixSums, kSixWeights, kSixDivisors, 380,
       400}};
  return kForms;
}

SmallVector<int32_t> WinogradForm::getInverses() const {
  SmallVector<int32_t> inverses;
  for (int64_t row : divisors)
    for (int64_t column : divisors)
      inverses.push_back(
          static_cast<int32_t>(APInt(32, row * column, /*isSigned=*/true)
                                   .multiplicativeInverse()
                                   .getSExtValue()));
  return inverses;
}
