//===- Math.c - The float instructions that SSE2 lacks --------------------===//
//
// Code for `x86-64` calls these, and a program should not have to link libm
// for that. They assume the default float modes.
//
//===----------------------------------------------------------------------===//

#include <stdint.h>

#ifdef __x86_64__
/// The product is exact in a double. The sum is rounded to odd, which avoids
/// double rounding when it is narrowed to a float.
float fmaf(float a, float b, float c) {
  double product = (double)a * b;
  union {
    double value;
    uint64_t bits;
  } sum = {product + c};
  double added = sum.value - product;
  double lost = (product - (sum.value - added)) + (c - added);
  // `lost`, the rounding error, is NaN if the sum is not finite.
  if ((lost < 0 || lost > 0) && sum.bits % 2 == 0)
    sum.bits += (lost > 0) == (sum.value > 0) ? 1 : -1;
  return (float)sum.value;
}

float roundevenf(float x) {
  // Every float from 2^23 up is an integer.
  const float whole = 0x1p23f, size = __builtin_fabsf(x);
  return size < whole ? __builtin_copysignf(size + whole - whole, x) : x;
}

float floorf(float x) {
  float nearest = roundevenf(x);
  return nearest > x ? nearest - 1 : nearest;
}

float ceilf(float x) { return -floorf(-x); }

float truncf(float x) {
  return __builtin_copysignf(floorf(__builtin_fabsf(x)), x);
}

float roundf(float x) {
  float size = __builtin_fabsf(x), below = floorf(size);
  return __builtin_copysignf(size - below >= 0.5f ? below + 1 : below, x);
}
#endif
