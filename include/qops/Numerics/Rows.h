//===- Rows.h - Arithmetic and bytes of row-wise tensors --------*- C++ -*-===//
//
// `real = code * scale + bias`, with a scale and a bias for each row.
//
//   8 bits, separate  codes; and in another tensor, f32 scale, f32 bias
//   8 bits, fused     codes, f32 scale, f32 bias
//   4 or 2 bits       codes (low bits first), f16 scale, f16 bias
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_NUMERICS_ROWS_H
#define QOPS_NUMERICS_ROWS_H

#include <cstddef>
#include <cstdint>

namespace mlir::qops::numerics {

enum class RowStatus : uint8_t { Ok, ValueNotFinite, ParamsNotFinite };

struct RowParams {
  float scale, bias;
};

/// Converts rows of `width` values. `params` is the bytes of a row's scale and
/// bias, wherever they are kept, and need not be aligned.
struct RowCodec {
  RowStatus quantize(const float *values, uint8_t *codes, void *params) const;
  void dequantize(const uint8_t *codes, const void *params,
                  float *values) const;
  RowParams loadParams(const void *params) const;

  unsigned bits;
  bool isFused;
  size_t width;
};

} // namespace mlir::qops::numerics

#endif // QOPS_NUMERICS_ROWS_H
