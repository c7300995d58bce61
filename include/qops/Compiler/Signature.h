//===- Signature.h - The arrays that cross a function boundary --*- C++ -*-===//
//
// Nothing here refers to a context, so a compiled function can outlive its own.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_COMPILER_SIGNATURE_H
#define QOPS_COMPILER_SIGNATURE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qops/Reference/Tensor.h"

namespace mlir::qops {

class CacheView;

namespace cuda {
struct Buffer;
} // namespace cuda

/// The element types of arrays, in the order of the C API's `QopsDType`.
enum class DType : uint8_t {
  Bool,
  I8,
  U8,
  I16,
  U16,
  I32,
  U32,
  I64,
  U64,
  F16,
  BF16,
  F32,
  F64,
};

/// NumPy's name for it, such as `uint8`.
StringRef getName(DType dtype);
size_t getSize(DType dtype);

/// Signless integers count as signed, and `index` as `i64`.
std::optional<DType> getDType(Type elementType);
Type getElementType(DType dtype, MLIRContext *context);

/// A dense row-major array that someone else owns.
struct ArrayView {
  /// Every element type of a `Tensor` from a file or the interpreter has a
  /// `DType`.
  static ArrayView of(const Tensor &tensor);

  Tensor asTensor(MLIRContext *context) const;
  int64_t getNumElements() const { return ShapedType::getNumElements(shape); }
  size_t getNumBytes() const { return getNumElements() * getSize(dtype); }

  DType dtype;
  ArrayRef<int64_t> shape;
  const void *data;
  /// Whether `data` points into the memory of a CUDA device.
  bool isOnDevice = false;
  /// What holds `data` there, if it is an output of ours.
  cuda::Buffer *buffer = nullptr;
  /// Only for a cache: the view whose first rows these are. They then have the
  /// strides of its buffer.
  const CacheView *cache = nullptr;
};

/// What one input or output must look like.
struct ArraySpec {
  /// Such as `uint8[?, 64]`.
  std::string str() const;

  bool isCache() const { return cacheAxis >= 0; }

  DType dtype;
  /// With `ShapedType::kDynamic` for `?`.
  SmallVector<int64_t> shape;
  /// A bare scalar in the IR, which crosses as an array of rank 0.
  bool isScalar = false;
  /// Part of a `qops.constant` argument.
  bool isConstant = false;
  /// Signless `i8`, for which `uint8` does as well as `int8`.
  bool takesEitherSign = false;
  /// Empty if it has none. The later parts of a quantized tensor add `_scale`
  /// and `_zero_point`, or `_params`.
  std::string name{};
  /// Of a cache's input and output: the dimension that grows.
  int32_t cacheAxis = -1;
  /// Of a cache's input: the number of its output.
  int32_t cacheOutput = -1;
};

/// The name in the `attributes` of an argument or a result, which may be null:
/// `qops.name`, or what a front end calls it. Empty if there is none.
StringRef findArrayName(DictionaryAttr attributes);

/// A function's inputs and outputs, with each quantized tensor as its parts.
struct Signature {
  /// The most dimensions that an input or output may have.
  static constexpr size_t kMaxRank = 16;

  /// Reports a type that cannot cross a boundary, and fails.
  static FailureOr<Signature> of(func::FuncOp function);

  /// Checks number, element types, shapes and alignment.
  llvm::Error checkInputs(ArrayRef<ArrayView> arrays) const;
  llvm::Error checkInput(size_t index, const ArrayView &array) const;

  /// This signature with only the inputs that are, or are not, constant.
  Signature select(bool isConstant) const;

  size_t countCaches() const;

  /// What `--qops-lower-caches` makes of it, with or without its `shared`.
  Signature withCacheBuffers(bool takesShared) const;

  std::string name;
  SmallVector<ArraySpec> inputs, outputs;
};

} // namespace mlir::qops

#endif // QOPS_COMPILER_SIGNATURE_H
