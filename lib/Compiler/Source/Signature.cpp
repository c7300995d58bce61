//===- Signature.cpp - The arrays that cross a function boundary ----------===//

#include "qops/Compiler/Signature.h"

#include "mlir/IR/TypeUtilities.h"
#include "qops/Codegen/Prepared.h"
#include "qops/Dialect/IR/AttributeNames.h"
#include "qops/Dialect/IR/Signedness.h"
#include "qops/Dialect/Transforms/Caches.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;

namespace {
struct DTypeInfo {
  llvm::StringLiteral name;
  size_t size;
};
} // namespace

static constexpr DTypeInfo kDTypes[] = {
    {"bool", 1},   {"int8", 1},    {"uint8", 1},    {"int16", 2},
    {"uint16", 2}, {"int32", 4},   {"uint32", 4},   {"int64", 8},
    {"uint64", 8}, {"float16", 2}, {"bfloat16", 2}, {"float32", 4},
    {"float64", 8}};

StringRef qops::getName(DType dtype) {
  return kDTypes[static_cast<size_t>(dtype)].name;
}

size_t qops::getSize(DType dtype) {
  return kDTypes[static_cast<size_t>(dtype)].size;
}

Type qops::getElementType(DType dtype, MLIRContext *context) {
  switch (dtype) {
  case DType::Bool:
    return IntegerType::get(context, 1);
  case DType::I8:
  case DType::I16:
  case DType::I32:
  case DType::I64:
    return IntegerType::get(context, 8 * getSize(dtype));
  case DType::U8:
  case DType::U16:
  case DType::U32:
  case DType::U64:
    return IntegerType::get(context, 8 * getSize(dtype), IntegerType::Unsigned);
  case DType::F16:
    return Float16Type::get(context);
  case DType::BF16:
    return BFloat16Type::get(context);
  case DType::F32:
    return Float32Type::get(context);
  case DType::F64:
    return Float64Type::get(context);
  }
  llvm_unreachable("unknown dtype");
}

std::optional<DType> qops::getDType(Type elementType) {
  MLIRContext *context = elementType.getContext();
  if (elementType.isIndex())
    return DType::I64;
  if (elementType.isSignedInteger())
    elementType =
        IntegerType::get(context, elementType.getIntOrFloatBitWidth());
  for (size_t index = 0; index < std::size(kDTypes); ++index)
    if (getElementType(static_cast<DType>(index), context) == elementType)
      return static_cast<DType>(index);
  return std::nullopt;
}

ArrayView ArrayView::of(const Tensor &tensor) {
  return {*getDType(tensor.getElementType()), tensor.getShape(),
          tensor.getBytes().data()};
}

Tensor ArrayView::asTensor(MLIRContext *context) const {
  return Tensor::borrow(getElementType(dtype, context), shape, data);
}

std::string ArraySpec::str() const {
  auto sizes = llvm::map_range(shape, [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  });
  return (getName(dtype) + "[" + llvm::join(sizes, ", ") + "]").str();
}

StringRef qops::findArrayName(DictionaryAttr attributes) {
  if (!attributes)
    return {};
  for (StringRef key : {kNameAttrName, StringLiteral("ml_program.identifier")})
    if (auto name = attributes.getAs<StringAttr>(key))
      return name;
  // TFLite's converter keeps the keys of the model's signature here.
  auto path = attributes.getAs<ArrayAttr>("tf_saved_model.index_path");
  if (path && path.size() == 1)
    if (auto name = dyn_cast<StringAttr>(path[0]))
      return name;
  return {};
}

static std::string getPartName(StringRef whole, size_t part, Type type) {
  if (whole.empty() || part == 0)
    return whole.str();
  if (isa<RowwiseType>(getElementTypeOrSelf(type)))
    return (whole + "_params").str();
  return (whole + (part == 1 ? "_scale" : "_zero_point")).str();
}

static LogicalResult appendSpecs(func::FuncOp function, Type type,
                                 DictionaryAttr attributes,
                                 SmallVectorImpl<ArraySpec> &specs) {
  SmallVector<Type, 3> parts = getPartTypes(type);
  for (auto [index, part] : llvm::enumerate(parts)) {
    auto tensor = dyn_cast<RankedTensorType>(part);
    std::optional<DType> dtype =
        getDType(tensor ? tensor.getElementType() : part);
    if (!dtype)
      return function.emitError()
             << "cannot pass " << type << " to or from @" << function.getName()
             << ": expected a ranked tensor or a scalar, of quantized or "
                "standard integer or float elements";
    ArraySpec spec{*dtype, {}, /*isScalar=*/!tensor};
    if (tensor)
      llvm::append_range(spec.shape, tensor.getShape());
    if (spec.shape.size() > Signature::kMaxRank)
      return function.emitError()
             << "cannot pass a tensor of rank " << spec.shape.size()
             << " to or from @" << function.getName() << ": the limit is "
             << Signature::kMaxRank;
    if (getElementTypeOrSelf(part).isInteger(8)) {
      IntegerType::SignednessSemantics sign = getByteSignedness(type);
      spec.dtype = sign == IntegerType::Unsigned ? DType::U8 : DType::I8;
      spec.takesEitherSign = sign == IntegerType::Signless;
    }
    spec.name = getPartName(findArrayName(attributes), index, type);
    specs.push_back(std::move(spec));
  }
  return success();
}

static size_t countParts(ArrayRef<Type> types) {
  return llvm::sum_of(llvm::map_range(
      types, [](Type type) { return getPartTypes(type).size(); }));
}

static LogicalResult markCaches(func::FuncOp function, Signature &signature) {
  FailureOr<SmallVector<Cache>> caches = getMarkedCaches(function);
  if (failed(caches))
    return failure();
  for (const Cache &cache : *caches) {
    ArraySpec &input = signature.inputs[countParts(
        function.getArgumentTypes().take_front(cache.argument))];
    input.cacheOutput = static_cast<int32_t>(
        countParts(function.getResultTypes().take_front(cache.result)));
    input.cacheAxis = signature.outputs[input.cacheOutput].cacheAxis =
        static_cast<int32_t>(cache.axis);
  }
  return success();
}

FailureOr<Signature> Signature::of(func::FuncOp function) {
  Signature signature;
  signature.name = function.getName();
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
    size_t first = signature.inputs.size();
    if (failed(appendSpecs(function, type, function.getArgAttrDict(index),
                           signature.inputs)))
      return failure();
    for (ArraySpec &part : llvm::drop_begin(signature.inputs, first))
      part.isConstant =
          function.getArgAttr(index, kConstantAttrName) != nullptr;
  }
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    if (failed(appendSpecs(function, type, function.getResultAttrDict(index),
                           signature.outputs)))
      return failure();
  if (failed(markCaches(function, signature)))
    return failure();
  return signature;
}

size_t Signature::countCaches() const {
  return llvm::count_if(inputs, std::mem_fn(&ArraySpec::isCache));
}

Signature Signature::withCacheBuffers(bool takesShared) const {
  Signature lowered = *this;
  ArraySpec length{DType::I64, {}, /*isScalar=*/true};
  for (auto [index, input] : llvm::enumerate(inputs)) {
    if (!input.isCache())
      continue;
    lowered.inputs[index].shape[input.cacheAxis] = ShapedType::kDynamic;
    lowered.inputs.push_back(length);
    lowered.outputs[input.cacheOutput] = length;
  }
  if (takesShared && countCaches() != 0)
    lowered.inputs.push_back(length);
  return lowered;
}

Signature Signature::select(bool isConstant) const {
  Signature selected = *this;
  llvm::erase_if(selected.inputs, [&](const ArraySpec &spec) {
    return spec.isConstant != isConstant;
  });
  return selected;
}

/// What is wrong with `array`; null if nothing is.
static const char *findMismatch(const ArraySpec &spec, const ArrayView &array) {
  if (array.dtype != spec.dtype &&
      !(spec.takesEitherSign && array.dtype == DType::U8))
    return "the wrong element type";
  if (array.shape.size() != spec.shape.size())
    return "the wrong number of dimensions";

  auto elementSize = static_cast<int64_t>(getSize(spec.dtype));
  int64_t bytes = elementSize;
  bool overflows = false;
  for (auto [dim, size, expected] : llvm::enumerate(array.shape, spec.shape)) {
    // A cache's size may be its capacity. The function checks its length.
    bool isFixed = ShapedType::isStatic(expected) &&
                   static_cast<int32_t>(dim) != spec.cacheAxis;
    if (size < 0 || (isFixed && size != expected))
      return "a wrong dimension";
    overflows |= static_cast<bool>(llvm::MulOverflow(bytes, size, bytes));
  }
  if (overflows)
    return "dimensions that are too large";
  if (bytes != 0 && !array.data)
    return "no data";
  if (reinterpret_cast<uintptr_t>(array.data) & (elementSize - 1))
    return "data that is not aligned for its elements";
  return nullptr;
}

Error Signature::checkInputs(ArrayRef<ArrayView> arrays) const {
  if (arrays.size() != inputs.size())
    return createStringError(llvm::formatv(
        "@{0} takes {1} input{2} ({3}), but got {4}", name, inputs.size(),
        inputs.size() == 1 ? "" : "s",
        llvm::join(llvm::map_range(inputs, std::mem_fn(&ArraySpec::str)), ", "),
        arrays.size()));
  for (auto [index, array] : llvm::enumerate(arrays))
    if (Error error = checkInput(index, array))
      return error;
  return Error::success();
}

Error Signature::checkInput(size_t index, const ArrayView &array) const {
  if (index >= inputs.size())
    return createStringError(
        llvm::formatv("@{0} has no input {1}", name, index));
  const ArraySpec &spec = inputs[index];
  if (const char *mismatch = findMismatch(spec, array))
    return createStringError(llvm::formatv(
        "input {0}{1} of @{2} has {3}: got {4}, expected {5}", index,
        spec.name.empty() ? "" : " ('" + spec.name + "')", name, mismatch,
        ArraySpec{array.dtype, llvm::to_vector(array.shape)}.str(),
        spec.str()));
  return Error::success();
}
