//===- OpVerifier.cpp - Checks that the op verifiers share ----------------===//

#include "OpVerifier.h"

#include "qops/Dialect/IR/Limits.h"
#include "qops/Dialect/IR/SubChannel.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::qops;

constexpr int64_t kLargestWindowAttribute = int64_t(1) << 24;

static unsigned getKind(Type element) {
  if (std::optional<Quantization> q = Quantization::of(element))
    return q->is8Bit() ? kQuantized8 : kQuantized32;
  if (isa<RowwiseType>(element))
    return kRowwise;
  if (isBlocked(element))
    return isa<BlockedType>(element) ? kBlocked : kSubChannel;
  if (element.isSignlessInteger(32))
    return kPlainI32;
  if (element.isSignlessInteger(64))
    return kPlainI64;
  return isa<Float32Type, Float16Type, BFloat16Type>(element) ? kFloat
                                                              : kNoElements;
}

static std::string describe(unsigned kinds) {
  static constexpr std::pair<ElementKinds, StringLiteral> kNames[] = {
      {kFloat, "f32 or f16 or bf16"},
      {kQuantized8, "a quantized i8 or u8"},
      {kQuantized32, "a quantized i32"},
      {kRowwise, "a row-wise type"},
      {kBlocked, "a blocked type"},
      {kPlainI32, "i32"},
      {kPlainI64, "i64"}};
  SmallVector<StringRef> names;
  for (auto [kind, name] : kNames)
    if (kinds & kind)
      names.push_back(name);
  return llvm::join(names, " or ");
}

InFlightDiagnostic OpVerifier::error(const Named &tensor) const {
  return op->emitOpError() << tensor.name << " ";
}

bool OpVerifier::isWellFormed(const Named &tensor) const {
  if (tensor.type.getEncoding()) {
    error(tensor) << "has an encoding, expected a plain tensor";
    return false;
  }
  auto emitError = [&] { return error(tensor); };
  return succeeded(verifyElementCount(tensor.type.getShape(), emitError)) &&
         succeeded(verifyQuantizedType(tensor.type, emitError));
}

bool OpVerifier::hasElements(const Named &tensor, unsigned kinds) const {
  if (!isWellFormed(tensor))
    return false;
  Type element = tensor.type.getElementType();
  if (!(getKind(element) & kinds)) {
    error(tensor) << "has element type " << element << ", expected "
                  << describe(kinds);
    return false;
  }
  std::optional<Quantization> q = Quantization::of(element);
  if (q && q->axis && !(kinds & kPerAxis)) {
    error(tensor) << "is quantized along axis " << *q->axis
                  << ", expected one scale for the whole tensor";
    return false;
  }
  return true;
}

/// Upstream holds scales as `f64`, so types that differ there may still agree.
static bool isSameElement(Type lhs, Type rhs) {
  if (lhs == rhs)
    return true;
  std::optional<Quantization> left = Quantization::of(lhs);
  std::optional<Quantization> right = Quantization::of(rhs);
  return left && right &&
         left->getElementType(lhs.getContext()) ==
             right->getElementType(lhs.getContext());
}

bool OpVerifier::hasElementType(const Named &tensor, Type expected) const {
  if (isSameElement(tensor.type.getElementType(), expected))
    return isWellFormed(tensor);
  error(tensor) << "has element type " << tensor.type.getElementType()
                << ", expected " << expected;
  return false;
}

bool OpVerifier::hasRank(const Named &tensor, int64_t rank) const {
  if (tensor.type.getRank() == rank)
    return true;
  error(tensor) << "has rank " << tensor.type.getRank() << ", expected "
                << rank;
  return false;
}

bool OpVerifier::hasRankAtLeast(const Named &tensor, int64_t rank) const {
  if (tensor.type.getRank() >= rank)
    return true;
  error(tensor) << "has rank " << tensor.type.getRank()
                << ", expected at least " << rank;
  return false;
}

bool OpVerifier::hasShape(const Named &tensor,
                          ArrayRef<int64_t> expected) const {
  if (llvm::equal(tensor.type.getShape(), expected, mayBeEqual))
    return true;
  error(tensor) << "has dimensions " << formatShape(tensor.type.getShape())
                << ", expected " << formatShape(expected);
  return false;
}

bool OpVerifier::hasType(const Named &tensor, Type expected) const {
  auto type = cast<RankedTensorType>(expected);
  return hasElementType(tensor, type.getElementType()) &&
         hasShape(tensor, type.getShape());
}

bool OpVerifier::isAxisOf(int64_t axis, const Named &tensor) const {
  if (axis >= 0 && axis < tensor.type.getRank())
    return true;
  op->emitOpError() << "axis is " << axis << ", expected an axis of "
                    << tensor.name << ", which has rank "
                    << tensor.type.getRank();
  return false;
}

bool OpVerifier::isImage(const Named &tensor, Layout layout) const {
  ImageAxes axes = ImageAxes::of(layout);
  if (!hasRank(tensor, axes.getRank()))
    return false;
  if (!axes.isBlocked() ||
      mayBeEqual(tensor.type.getShape().back(), axes.block))
    return true;
  error(tensor) << "has blocks of " << tensor.type.getShape().back()
                << " channels, expected " << axes.block;
  return false;
}

BlockedType OpVerifier::getBlocks(const Named &tensor,
                                  bool isTransposed) const {
  if (!hasElements(tensor, kBlocked | kSubChannel))
    return {};
  int64_t axis = isTransposed ? 0 : tensor.type.getRank() - 1;
  if (auto subChannel = SubChannelTensor::of(tensor.type)) {
    BlockedType blocked = subChannel->getBlockedType(isTransposed);
    if (!blocked)
      error(tensor) << "has a block size of " << subChannel->getBlockSize(axis)
                    << " along axis " << axis << ", expected a multiple of "
                    << BlockedType::kBlockMultiple << " or the whole axis";
    return blocked;
  }
  auto blocked = cast<BlockedType>(tensor.type.getElementType());
  if (blocked.getIsTransposed() == isTransposed)
    return blocked;
  error(tensor) << "has element type " << blocked << ", expected "
                << blocked.transpose() << ", with blocks along axis " << axis;
  return {};
}

bool OpVerifier::areFloatOrQuantized(ArrayRef<Named> operands) const {
  if (!hasElements(operands.front(), kFloat | kQuantized8))
    return false;
  bool isFloat = isa<FloatType>(operands.front().type.getElementType());
  for (const Named &operand : operands.drop_front())
    if (!hasElements(operand, isFloat ? kFloat : kQuantized8))
      return false;
  return !isFloat || hasElements(result(), kFloat);
}

bool OpVerifier::hasQuantizedResult(unsigned kinds) const {
  if (!hasElements(result(), kinds))
    return false;
  auto quantizing = cast<QuantizingOpInterface>(op);
  Value scale = quantizing.getScale(), zeroPoint = quantizing.getZeroPoint();
  if (!scale && !zeroPoint)
    return true;
  if (!scale || !zeroPoint) {
    op->emitOpError() << "has half of its params, expected a scale and a zero "
                         "point";
    return false;
  }
  if (!isa<DynamicType>(result().type.getElementType())) {
    error(result()) << "has element type " << result().type.getElementType()
                    << ", expected !qops.dynamic to go with params";
    return false;
  }
  SmallVector<Type, 3> parts = getPartTypes(result().type);
  return hasElements({"scale", scale}, kFloat) &&
         hasShape({"scale", scale}, cast<ShapedType>(parts[1]).getShape()) &&
         hasType({"zero point", zeroPoint}, parts[2]);
}

bool OpVerifier::isSizeList(StringRef name, ArrayRef<int64_t> values,
                            size_t count, int64_t min) const {
  if (values.size() == count && llvm::all_of(values, [&](int64_t value) {
        return value >= min && value <= kLargestWindowAttribute;
      }))
    return true;
  op->emitOpError() << name << " is [" << values << "], expected " << count
                    << " numbers from " << min << " to "
                    << kLargestWindowAttribute;
  return false;
}

bool OpVerifier::hasWindowedResult(int64_t batch, int64_t channels) const {
  auto windowOp = cast<WindowOpInterface>(op);
  ImageAxes axes = ImageAxes::of(windowOp.getLayout());
  Named input("input", op->getOperand(0));
  std::array<int64_t, 2> size = {};
  for (auto [i, axis] : llvm::enumerate(windowOp.getWindow())) {
    int64_t inputSize = input.type.getDimSize(axes.spatial[i]);
    std::optional<int64_t> outputSize = axis.getOutputSize(inputSize);
    if (!outputSize) {
      error(input) << "dimension " << axes.spatial[i] << " is "
                   << inputSize + axis.padBefore + axis.padAfter
                   << " with its padding, expected at least the window's "
                   << axis.getExtent();
      return false;
    }
    size[i] = *outputSize;
  }
  return hasShape(result(), axes.getShape(batch, channels, size));
}
