//===- Quantization.h - How a tensor is quantized ---------------*- C++ -*-===//
//
// One view of `!quant.uniform` and `!qops.dynamic`, so that code asks about
// storage, range and axis without caring where the parameters live.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_DIALECT_IR_QUANTIZATION_H
#define QOPS_DIALECT_IR_QUANTIZATION_H

#include "qops/Dialect/IR/Types.h"

namespace mlir::qops {

/// An affine quantization: `real = (q - zeroPoint) * scale`.
struct Quantization {
  /// The quantization of a tensor or element type; none for any other type,
  /// row-wise ones and uniform ones that qops does not support included.
  static std::optional<Quantization> of(Type type);

  /// Whether the parameters are in the type.
  bool isStatic() const { return !isDynamic; }
  bool isSigned() const { return storage != Storage::U8; }
  bool is8Bit() const { return storage != Storage::I32; }
  /// Whether each of the 256 bytes is a code, so that saturating changes none.
  bool coversEveryByte() const { return is8Bit() && max - min == UINT8_MAX; }

  /// The static parameters of the slice at `index` along the axis. Without an
  /// axis every index has the same.
  float getScale(int64_t index = 0) const { return scales[axis ? index : 0]; }
  int64_t getZeroPoint(int64_t index = 0) const {
    return zeroPoints[axis ? index : 0];
  }

  /// The element type that has this quantization.
  Type getElementType(MLIRContext *context) const;

  /// The checks of `verifyQuantizedType`, for a tensor of `shape`.
  LogicalResult verify(ArrayRef<int64_t> shape,
                       function_ref<InFlightDiagnostic()> emitError) const;

  Storage storage = Storage::I8;
  /// The range that results saturate to, which a uniform type may narrow.
  int64_t min = 0, max = 0;
  std::optional<int64_t> axis;
  bool isDynamic = false;
  /// Empty where dynamic. Scales are rounded to `f32`.
  SmallVector<float, 1> scales;
  SmallVector<int64_t, 1> zeroPoints;
};

/// The signless integer type that holds `storage`.
IntegerType getStorageType(MLIRContext *context, Storage storage);

/// The axis along which a tensor or element type is quantized, if any.
std::optional<int64_t> getQuantizedAxis(Type type);

/// Whether a tensor or element type has one scale and one zero point.
bool isQuantizedPerTensor(Type type);

/// Whether a tensor or element type is `!qops.blocked`, or upstream's
/// sub-channel type, which stands for one.
bool isBlocked(Type type);

/// Whether a tensor or element type is one that `qops.wrap` makes.
bool isWrapped(Type type);

/// Whether an op on a tensor of `type` has parameters to check at run time:
/// their values, or their number against a `?`.
bool hasRunTimeParams(Type type);

/// `element` with its quantized axis, if it has one, at `axis`.
Type withQuantizedAxis(Type element, int64_t axis);

/// The tensors of builtin types that a value of `type` is made of, in the
/// order in which they cross a function boundary. A type that is not quantized,
/// or lacks its quantized dimension, is its own only part.
SmallVector<Type, 3> getPartTypes(Type type);

/// Checks what the element type's own verifier cannot or does not: the storage
/// is supported, scales are positive and normal, zero points in range, and the
/// axis or the row width fits the shape. `emitError` starts a sentence with its
/// subject, such as "input ".
LogicalResult verifyQuantizedType(RankedTensorType type,
                                  function_ref<InFlightDiagnostic()> emitError);

/// Whether a bias or accumulator at `scale` counts as being at `expected`.
bool isAccumulatorScale(float scale, float expected);

/// The relative error that `isAccumulatorScale` allows.
constexpr float kAccumulatorScaleTolerance = 1e-5F;

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_QUANTIZATION_H
