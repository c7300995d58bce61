//===- Operands.h - Quantized operands at run time --------------*- C++ -*-===//

#ifndef QOPS_LIB_REFERENCE_OPERANDS_H
#define QOPS_LIB_REFERENCE_OPERANDS_H

#include "Evaluator.h"
#include "qops/Dialect/IR/Ops.h"
#include "qops/Numerics/Rows.h"
#include "qops/Reference/StaticParams.h"

namespace mlir::qops::reference {

using numerics::AffineParams;
using numerics::CodeRange;

/// The scales and zero points of one tensor, wherever they came from.
class Params {
public:
  /// Those of an `f32` tensor: scale 1 and zero point 0.
  Params() = default;

  /// Those in `q`, or else the scale and the zero point in `dynamic`.
  Params(const Quantization &q, ArrayRef<int64_t> shape,
         ArrayRef<Tensor> dynamic);

  /// Checks what the constructor takes on trust.
  static LogicalResult check(Evaluator &evaluator, const Quantization &q,
                             ArrayRef<int64_t> shape, ArrayRef<Tensor> dynamic);

  /// For the slice at `index` along the axis, if there is an axis.
  AffineParams ofSlice(int64_t index = 0) const {
    return slices[slices.size() == 1 ? 0 : index];
  }

  AffineParams ofElement(int64_t position) const {
    return slices[slices.size() == 1 ? 0 : position / run % slices.size()];
  }

  /// How many elements in a row have the same parameters.
  int64_t getRunLength() const { return run; }

private:
  SmallVector<AffineParams, 1> slices = {AffineParams()};
  int64_t run = 1;
};

/// How many elements in a row belong to one slice along `axis`; without an
/// axis, all of them.
int64_t getRunLength(ArrayRef<int64_t> shape, std::optional<int64_t> axis);

/// An `f32` or affinely quantized tensor.
struct Operand {
  Operand(const Evaluator &evaluator, Value value);

  bool isFloat() const { return !quantization; }
  ArrayRef<int64_t> getShape() const { return data.getShape(); }

  float getReal(int64_t position) const {
    return data.getElements<float>()[position];
  }

  int32_t getCode(int64_t position) const {
    if (quantization->storage == Storage::I32)
      return data.getElements<int32_t>()[position];
    if (quantization->storage == Storage::U8)
      return data.getElements<uint8_t>()[position];
    return data.getElements<int8_t>()[position];
  }

  /// An element in steps of `scale`, before rounding.
  float rescale(int64_t position, float scale) const {
    if (isFloat())
      return getReal(position) / scale;
    return numerics::rescale(getCode(position), params.ofElement(position),
                             scale);
  }

  Tensor data;
  std::optional<Quantization> quantization;
  Params params;
};

/// The rows of a row-wise tensor.
class Rows {
public:
  Rows(RowwiseType type, ArrayRef<Tensor> parts);

  int64_t getCount() const;
  numerics::RowStatus quantize(int64_t row, const float *values);
  void dequantize(int64_t row, float *values) const;

  unsigned getBits() const { return codec.bits; }
  const uint8_t *getCodes(int64_t row) const;
  numerics::RowParams getParams(int64_t row) const;

private:
  /// Where in the last part the scale and the bias of `row` are.
  int64_t getParamsOffset(int64_t row) const;

  Parts parts;
  int64_t rowBytes;
  numerics::RowCodec codec;
};

/// Checks the parameters of each quantized operand of `op`.
LogicalResult checkOperands(Evaluator &evaluator, Operation *op);

} // namespace mlir::qops::reference

#endif // QOPS_LIB_REFERENCE_OPERANDS_H
