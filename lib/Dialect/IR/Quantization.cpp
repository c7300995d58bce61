//===- Quantization.cpp - How a tensor is quantized -----------------------===//

#include "qops/Dialect/IR/Quantization.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "qops/Dialect/IR/SubChannel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qops;

static std::optional<Storage> getStorage(quant::QuantizedType type) {
  if (!isa_and_present<Float32Type, Float16Type, BFloat16Type>(
          type.getExpressedType()) ||
      !isa<IntegerType>(type.getStorageType()))
    return std::nullopt;
  unsigned width = type.getStorageTypeIntegralWidth();
  if (width == 8)
    return type.isSigned() ? Storage::I8 : Storage::U8;
  if (width == 32 && type.isSigned())
    return Storage::I32;
  return std::nullopt;
}

std::optional<Quantization> Quantization::of(Type type) {
  Type element = getElementTypeOrSelf(type);
  Quantization result;
  if (auto dynamic = dyn_cast<DynamicType>(element)) {
    result.isDynamic = true;
    result.storage = dynamic.getStorage();
    result.axis = dynamic.getAxis();
    unsigned width = result.is8Bit() ? 8 : 32;
    result.min = quant::QuantizedType::getDefaultMinimumForInteger(
        result.isSigned(), width);
    result.max = quant::QuantizedType::getDefaultMaximumForInteger(
        result.isSigned(), width);
    return result;
  }

  if (auto uniform = dyn_cast<quant::UniformQuantizedType>(element)) {
    result.scales = {static_cast<float>(uniform.getScale())};
    result.zeroPoints = {uniform.getZeroPoint()};
  } else if (auto perAxis =
                 dyn_cast<quant::UniformQuantizedPerAxisType>(element)) {
    result.axis = perAxis.getQuantizedDimension();
    llvm::append_range(result.scales, perAxis.getScales());
    llvm::append_range(result.zeroPoints, perAxis.getZeroPoints());
  } else {
    return std::nullopt;
  }
  auto quantized = cast<quant::QuantizedType>(element);
  std::optional<Storage> storage = getStorage(quantized);
  if (!storage)
    return std::nullopt;
  result.storage = *storage;
  result.min = quantized.getStorageTypeMin();
  result.max = quantized.getStorageTypeMax();
  return result;
}

Type Quantization::getElementType(MLIRContext *context) const {
  if (isDynamic)
    return DynamicType::get(context, storage, axis);
  unsigned flags = isSigned() ? quant::QuantizationFlags::Signed : 0;
  Type integer = getStorageType(context, storage);
  Type real = Float32Type::get(context);
  if (!axis)
    return quant::UniformQuantizedType::get(flags, integer, real, getScale(),
                                            getZeroPoint(), min, max);
  return quant::UniformQuantizedPerAxisType::get(
      flags, integer, real, llvm::to_vector_of<double>(scales), zeroPoints,
      static_cast<int32_t>(*axis), min, max);
}

IntegerType qops::getStorageType(MLIRContext *context, Storage storage) {
  return IntegerType::get(context, storage == Storage::I32 ? 32 : 8);
}

std::optional<int64_t> qops::getQuantizedAxis(Type type) {
  std::optional<Quantization> q = Quantization::of(type);
  return q ? q->axis : std::nullopt;
}

bool qops::isQuantizedPerTensor(Type type) {
  std::optional<Quantization> q = Quantization::of(type);
  return q && !q->axis;
}

bool qops::isBlocked(Type type) {
  return isa<BlockedType, SubChannelType>(getElementTypeOrSelf(type));
}

bool qops::isWrapped(Type type) {
  return isa<DynamicType, RowwiseType, BlockedType>(getElementTypeOrSelf(type));
}

bool qops::hasRunTimeParams(Type type) {
  std::optional<Quantization> q = Quantization::of(type);
  return q && (q->isDynamic ||
               (q->axis && cast<ShapedType>(type).isDynamicDim(*q->axis)));
}

Type qops::withQuantizedAxis(Type element, int64_t axis) {
  if (auto dynamic = dyn_cast<DynamicType>(element);
      dynamic && dynamic.getAxis())
    return DynamicType::get(element.getContext(), dynamic.getStorage(), axis);
  if (auto type = dyn_cast<quant::UniformQuantizedPerAxisType>(element))
    return quant::UniformQuantizedPerAxisType::get(
        type.getFlags(), type.getStorageType(), type.getExpressedType(),
        type.getScales(), type.getZeroPoints(), static_cast<int32_t>(axis),
        type.getStorageTypeMin(), type.getStorageTypeMax());
  return element;
}

static bool hasItsAxis(ArrayRef<int64_t> shape, const Quantization &q) {
  return !q.axis || static_cast<size_t>(*q.axis) < shape.size();
}

static bool hasItsBlocks(RankedTensorType type, BlockedType blocked) {
  int64_t rank = type.getRank();
  return (blocked.getIsTransposed() ? rank == 2 : rank > 0) &&
         !type.isDynamicDim(blocked.getAxis(rank));
}

static SmallVector<Type, 3> getBlockParts(RankedTensorType type,
                                          BlockedType blocked) {
  SmallVector<int64_t> shape(type.getShape());
  if (blocked.getIsTransposed())
    std::swap(shape[0], shape[1]);
  int64_t blocks = blocked.countBlocks(shape.back());
  auto withRowsOf = [&](int64_t width, Type element) {
    shape.back() = width;
    return RankedTensorType::get(shape, element);
  };
  Type byte = IntegerType::get(type.getContext(), 8);
  SmallVector<Type, 3> parts = {
      withRowsOf(blocks * blocked.getBlockBytes(), byte),
      withRowsOf(blocks, blocked.getScaleType())};
  if (blocked.getHasZeroPoints())
    parts.push_back(withRowsOf(blocks, byte));
  return parts;
}

SmallVector<Type, 3> qops::getPartTypes(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor)
    return {type};
  Builder b(type.getContext());

  if (auto blocked = dyn_cast<BlockedType>(tensor.getElementType());
      blocked && hasItsBlocks(tensor, blocked))
    return getBlockParts(tensor, blocked);
  if (isa<SubChannelType>(tensor.getElementType()))
    return {tensor.clone(b.getI8Type())};

  if (auto rowwise = dyn_cast<RowwiseType>(tensor.getElementType());
      rowwise && tensor.getRank() > 0) {
    SmallVector<int64_t> shape(tensor.getShape());
    if (ShapedType::isStatic(shape.back()))
      shape.back() =
          shape.back() / rowwise.getCodesPerByte() + rowwise.getTrailerBytes();
    Type bytes = RankedTensorType::get(shape, b.getI8Type());
    if (rowwise.isFused())
      return {bytes};
    shape.back() = 2;
    return {bytes, RankedTensorType::get(shape, b.getF32Type())};
  }

  std::optional<Quantization> quantization = Quantization::of(tensor);
  if (!quantization || !hasItsAxis(tensor.getShape(), *quantization))
    return {type};
  Type storage =
      tensor.clone(getStorageType(b.getContext(), quantization->storage));
  if (quantization->isStatic())
    return {storage};
  SmallVector<int64_t, 1> shape;
  if (quantization->axis)
    shape.push_back(tensor.getDimSize(*quantization->axis));
  return {storage, RankedTensorType::get(shape, b.getF32Type()),
          RankedTensorType::get(shape, b.getI32Type())};
}

static LogicalResult verifyRows(RankedTensorType type, RowwiseType rowwise,
                                function_ref<InFlightDiagnostic()> emitError) {
  if (type.getRank() == 0)
    return emitError() << "is row-wise with rank 0, expected at least 1";
  int64_t width = type.getShape().back();
  if (ShapedType::isStatic(width) && width % rowwise.getCodesPerByte() != 0)
    return emitError() << "has a last dimension of " << width
                       << ", expected a multiple of "
                       << rowwise.getCodesPerByte() << " to fill whole bytes";
  return success();
}

static LogicalResult
verifyBlocks(RankedTensorType type, BlockedType blocked,
             function_ref<InFlightDiagnostic()> emitError) {
  if (hasItsBlocks(type, blocked))
    return success();
  if (blocked.getIsTransposed() && type.getRank() != 2)
    return emitError() << "has transposed blocks and rank " << type.getRank()
                       << ", expected 2";
  if (type.getRank() == 0)
    return emitError() << "is blocked with rank 0, expected at least 1";
  return emitError() << "has blocks along a dimension of size ?, expected a "
                        "static one";
}

LogicalResult
Quantization::verify(ArrayRef<int64_t> shape,
                     function_ref<InFlightDiagnostic()> emitError) const {
  if (!hasItsAxis(shape, *this))
    return emitError() << "is quantized along axis " << *axis
                       << ", expected an axis below its rank, " << shape.size();
  if (axis && isStatic() && ShapedType::isStatic(shape[*axis]) &&
      shape[*axis] != static_cast<int64_t>(scales.size()))
    return emitError() << "has " << scales.size() << " scales, expected "
                       << shape[*axis] << " for axis " << *axis;
  for (float scale : scales)
    if (!std::isnormal(scale) || scale < 0)
      return emitError() << "has scale " << scale
                         << ", expected a positive normal f32";
  for (int64_t zeroPoint : zeroPoints)
    if (zeroPoint < min || zeroPoint > max)
      return emitError() << "has zero point " << zeroPoint << ", expected "
                         << min << " to " << max;
  return success();
}

LogicalResult
qops::verifyQuantizedType(RankedTensorType type,
                          function_ref<InFlightDiagnostic()> emitError) {
  Type element = type.getElementType();
  if (auto rowwise = dyn_cast<RowwiseType>(element))
    return verifyRows(type, rowwise, emitError);
  if (auto blocked = dyn_cast<BlockedType>(element))
    return verifyBlocks(type, blocked, emitError);
  if (std::optional<SubChannelTensor> subChannel = SubChannelTensor::of(type))
    return subChannel->verify(emitError);

  std::optional<Quantization> q = Quantization::of(element);
  if (!q) {
    if (isa<quant::QuantizedType>(element))
      return emitError()
             << "has element type " << element
             << ", expected a uniform quantization of f32, f16 or bf16 in i8, "
                "u8 or i32, per tensor or per axis";
    return success();
  }

  return q->verify(type.getShape(), emitError);
}

bool qops::isAccumulatorScale(float scale, float expected) {
  return std::abs(scale - expected) <= kAccumulatorScaleTolerance * scale;
}
