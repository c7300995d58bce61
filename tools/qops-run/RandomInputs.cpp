//===- RandomInputs.cpp - qops-run --random-inputs ------------------------===//

#include "RandomInputs.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "qops/Compiler/Signature.h"
#include "qops/Dialect/IR/Ops.h"
#include "qops/Dialect/IR/Quantization.h"
#include "llvm/Support/FormatVariadic.h"

#include <random>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;

namespace {
struct Interval {
  double low, high;
};

/// Small enough that a sum of products rarely saturates its result.
constexpr Interval kScales = {0.005, 0.02};
constexpr Interval kFloats = {-1, 1};
constexpr Interval kWideIntegers = {-1000, 1000};

class Generator {
public:
  Generator(func::FuncOp function, const RandomInputOptions &options)
      : function(function), dynamicSize(options.dynamicSize),
        engine(options.seed) {}

  Error setShape(StringRef text);
  Expected<SmallVector<Tensor>> generate();

private:
  SmallVector<int64_t> getShape(Value value) const;

  double draw(Interval interval, Type type);
  void fill(Tensor &tensor, Interval interval);
  void fillPart(Tensor &tensor, Type whole, size_t part);
  void fillRowParameters(Tensor &tensor, size_t rowBytes, FloatType type);
  void fillBags(Tensor &tensor, int64_t numIndices, bool asLengths);
  bool fillForUse(Tensor &tensor, OpOperand &use);
  bool fillForUses(Tensor &tensor, Value value);

  func::FuncOp function;
  int64_t dynamicSize;
  DenseMap<Value, SmallVector<int64_t>> shapes;
  /// The call operands followed for one argument, which may recurse.
  DenseSet<OpOperand *> followed;
  /// The standard fixes this engine's output, but not its distributions'.
  std::mt19937_64 engine;
};
} // namespace

static void store(char *address, Type type, double value) {
  size_t size = Tensor::getElementSize(type);
  APInt bits(64, static_cast<int64_t>(value), /*isSigned=*/true);
  if (auto floatType = dyn_cast<FloatType>(type)) {
    APFloat rounded(value);
    bool losesInfo = false;
    rounded.convert(floatType.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                    &losesInfo);
    bits = rounded.bitcastToAPInt();
  }
  llvm::StoreIntToMemory(bits, reinterpret_cast<uint8_t *>(address), size);
}

static void store(Tensor &tensor, int64_t index, double value) {
  Type type = tensor.getElementType();
  store(&tensor.getMutableBytes()[index * Tensor::getElementSize(type)], type,
        value);
}

static Interval getDefaultInterval(Type type) {
  if (isa<FloatType>(type))
    return kFloats;
  if (type.isInteger(1))
    return {0, 1};
  if (type.isInteger(8))
    return {INT8_MIN, INT8_MAX};
  // An index is likely to be a size or a trip count.
  return type.isIndex() ? Interval{1, 4} : kWideIntegers;
}

Error Generator::setShape(StringRef text) {
  auto [argumentText, sizesText] = text.rsplit('=');
  unsigned number = 0;
  SmallVector<int64_t> shape;
  while (number < function.getNumArguments() &&
         findArrayName(function.getArgAttrDict(number)) != argumentText)
    ++number;
  // A number is a position, even in a model that names its inputs by numbers.
  if (unsigned position = 0; !argumentText.getAsInteger(10, position))
    number = position;
  bool malformed = argumentText.empty();
  for (StringRef size : llvm::split(sizesText, 'x'))
    malformed |=
        size.getAsInteger(10, shape.emplace_back()) || shape.back() < 0;
  if (malformed)
    return createStringError("--shape '" + text +
                             "' is malformed, expected one like 0=1x3x224x224");
  if (number >= function.getNumArguments())
    return createStringError(formatv("--shape '{0}': @{1} has no argument {2}",
                                     text, function.getName(), argumentText));
  Value argument = function.getArgument(number);
  auto type = dyn_cast<RankedTensorType>(argument.getType());
  if (!type || failed(verifyCompatibleShape(type.getShape(), shape)))
    return createStringError(
        formatv("--shape '{0}' does not fit {1}", text, argument.getType()));
  if (!shapes.try_emplace(argument, shape).second)
    return createStringError(
        formatv("--shape '{0}': argument {1} has one already", text, number));
  return Error::success();
}

/// The shape that `value` will have, as far as the arguments show it.
SmallVector<int64_t> Generator::getShape(Value value) const {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || type.hasStaticShape())
    return type ? llvm::to_vector(type.getShape()) : SmallVector<int64_t>();
  if (auto given = shapes.find(value); given != shapes.end())
    return given->second;
  Operation *producer = value.getDefiningOp();
  if (isa_and_present<tensor::CastOp, quant::StorageCastOp, QuantizeOp, WrapOp>(
          producer))
    return getShape(producer->getOperand(0));

  SmallVector<int64_t> shape(type.getShape());
  std::optional<Quantization> quantization = Quantization::of(type);
  if (quantization && quantization->isStatic() && quantization->axis)
    shape[*quantization->axis] =
        static_cast<int64_t>(quantization->scales.size());
  llvm::replace(shape, ShapedType::kDynamic, dynamicSize);
  return shape;
}

/// A uniform value from the interval, with both its ends for an integer type.
double Generator::draw(Interval interval, Type type) {
  double unit = static_cast<double>(engine() >> 11) * 0x1p-53;
  double width = interval.high - interval.low;
  return interval.low +
         (isa<FloatType>(type) ? unit * width : std::floor(unit * (width + 1)));
}

void Generator::fill(Tensor &tensor, Interval interval) {
  for (int64_t index = 0; index < tensor.getNumElements(); ++index)
    store(tensor, index, draw(interval, tensor.getElementType()));
}

/// Ends each row with a scale and a bias.
void Generator::fillRowParameters(Tensor &tensor, size_t rowBytes,
                                  FloatType type) {
  size_t size = Tensor::getElementSize(type);
  MutableArrayRef<char> bytes = tensor.getMutableBytes();
  for (size_t end = rowBytes; rowBytes >= 2 * size && end <= bytes.size();
       end += rowBytes) {
    store(&bytes[end - 2 * size], type, draw(kScales, type));
    store(&bytes[end - size], type, draw(kFloats, type));
  }
}

/// Fills `tensor` as part number `part` of a value of type `whole`.
void Generator::fillPart(Tensor &tensor, Type whole, size_t part) {
  Type element = tensor.getElementType();
  std::optional<Quantization> quantization = Quantization::of(whole);
  if (!quantization) {
    fill(tensor, getDefaultInterval(element));
    auto rowwise = dyn_cast<RowwiseType>(getElementTypeOrSelf(whole));
    Builder builder(function);
    if (rowwise && (rowwise.isFused() || part == 1))
      fillRowParameters(
          tensor, tensor.getShape().back() * Tensor::getElementSize(element),
          rowwise.getBits() == 8 ? builder.getF32Type() : builder.getF16Type());
    return;
  }

  Interval range{static_cast<double>(quantization->min),
                 static_cast<double>(quantization->max)};
  if (!quantization->is8Bit())
    range = part == 0 ? kWideIntegers : Interval{0, 0};
  // A zero point near the middle leaves room on both sides.
  double margin = std::floor((range.high - range.low) * 3 / 8);
  const Interval intervals[] = {
      range, kScales, {range.low + margin, range.high - margin}};
  fill(tensor, intervals[part]);
}

void Generator::fillBags(Tensor &tensor, int64_t numIndices, bool asLengths) {
  int64_t numBags = tensor.getNumElements();
  std::vector<double> starts = {0};
  for (int64_t bag = 1; bag < numBags; ++bag)
    starts.push_back(
        draw({0, static_cast<double>(numIndices)}, tensor.getElementType()));
  starts.push_back(static_cast<double>(numIndices));
  llvm::sort(starts);
  for (int64_t bag = 0; bag < numBags; ++bag)
    store(tensor, bag, asLengths ? starts[bag + 1] - starts[bag] : starts[bag]);
}

/// Fills `tensor` if `use` limits its values, and returns whether it does.
bool Generator::fillForUse(Tensor &tensor, OpOperand &use) {
  Operation *user = use.getOwner();
  Value value = use.get();
  unsigned number = use.getOperandNumber();
  if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
          tensor::FromElementsOp>(user))
    return fillForUses(tensor, user->getResult(0));
  // An imported gather wraps or casts its indices first, which keeps these.
  if (isa<linalg::GenericOp, linalg::MapOp>(user) &&
      user->getNumResults() == 1 &&
      succeeded(verifyCompatibleShape(user->getResult(0).getType(),
                                      value.getType())) &&
      getElementTypeOrSelf(user->getResult(0)).isInteger() &&
      getElementTypeOrSelf(value).isInteger() &&
      !getElementTypeOrSelf(value).isInteger(1))
    return fillForUses(tensor, user->getResult(0));
  if (auto call = dyn_cast<func::CallOp>(user)) {
    auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    return !callee.isExternal() && followed.insert(&use).second &&
           fillForUses(tensor, callee.getArgument(number));
  }

  auto quantizing = dyn_cast<QuantizingOpInterface>(user);
  auto bag = dyn_cast<EmbeddingBagOp>(user);
  auto reshape = dyn_cast<ReshapeOp>(user);
  if (isa<WrapOp, quant::StorageCastOp>(user)) {
    fillPart(tensor, user->getResult(0).getType(), number);
  } else if (quantizing && (value == quantizing.getScale() ||
                            value == quantizing.getZeroPoint())) {
    fillPart(tensor, quantizing.getResultType(),
             value == quantizing.getScale() ? 1 : 2);
  } else if (isa<GatherOp, EmbeddingBagOp>(user) && number == 1) {
    fill(tensor,
         {0, static_cast<double>(getShape(user->getOperand(0))[0] - 1)});
  } else if (bag && (value == bag.getLengths() || value == bag.getOffsets())) {
    fillBags(tensor, ShapedType::getNumElements(getShape(bag.getIndices())),
             value == bag.getLengths());
  } else if (reshape && number == 1) {
    // The first `?` takes what the static sizes leave, and the others are 1.
    ArrayRef<int64_t> shape = reshape.getType().getShape();
    int64_t rest = ShapedType::getNumElements(getShape(reshape.getInput()));
    for (int64_t size : shape)
      rest /= std::max<int64_t>(size, 1);
    for (auto [dim, size] :
         llvm::enumerate(shape.take_front(tensor.getNumElements())))
      store(tensor, static_cast<int64_t>(dim),
            static_cast<double>(
                ShapedType::isStatic(size) ? size : std::exchange(rest, 1)));
  } else {
    return false;
  }
  return true;
}

bool Generator::fillForUses(Tensor &tensor, Value value) {
  return llvm::any_of(value.getUses(),
                      [&](OpOperand &use) { return fillForUse(tensor, use); });
}

Expected<SmallVector<Tensor>> Generator::generate() {
  SmallVector<Tensor> tensors;
  for (BlockArgument argument : function.getArguments()) {
    Type type = argument.getType();
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      type = tensor.clone(getShape(argument));
    bool isPlain = getElementTypeOrSelf(type).isIntOrIndexOrFloat();
    for (auto [part, partType] : llvm::enumerate(getPartTypes(type))) {
      auto shaped = dyn_cast<ShapedType>(partType);
      Expected<Tensor> tensor =
          Tensor::allocate(getElementTypeOrSelf(partType),
                           shaped ? shaped.getShape() : ArrayRef<int64_t>());
      if (!tensor)
        return tensor.takeError();
      followed.clear();
      if (!isPlain || !fillForUses(*tensor, argument))
        fillPart(*tensor, type, part);
      tensors.push_back(std::move(*tensor));
    }
  }
  return tensors;
}

Expected<SmallVector<Tensor>>
qops::makeRandomInputs(func::FuncOp function,
                       const RandomInputOptions &options) {
  Generator generator(function, options);
  for (StringRef shape : options.shapes)
    if (Error error = generator.setShape(shape))
      return error;
  return generator.generate();
}
