//===- LoneLayer.cpp - One layer of a model, as a function ----------------===//

#include "LoneLayer.h"

#include "Codegen/Common/Halves.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qops/Dialect/IR/AttributeNames.h"

#include <random>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Expected;

/// Inputs repeat after this many elements: a prime, so that rows differ.
constexpr int64_t kPeriod = 8191;

namespace {
/// Factors take any value. Scales, biases and zero points are small, so that
/// they are valid and results do not all saturate.
enum class Role : uint8_t { Factor, Parameter };
} // namespace

static APInt drawElement(std::mt19937_64 &random, Type element, Role role,
                         unsigned bits) {
  auto real = dyn_cast<FloatType>(element);
  if (!real) {
    uint64_t count = element.isInteger(1) ? 2 : role == Role::Factor ? 256 : 4;
    return {bits, random() % count};
  }
  double unit = std::uniform_real_distribution<double>(-1, 1)(random);
  APFloat value(role == Role::Factor ? unit : (unit + 2) / 2048);
  bool losesInfo = false;
  value.convert(real.getFloatSemantics(), APFloat::rmNearestTiesToEven,
                &losesInfo);
  return value.bitcastToAPInt();
}

/// Halves the longest `?` loop of the result until that is small enough.
static SmallVector<int64_t> limitSample(const Gemm &g, const RowRange &range,
                                        int64_t mostResults) {
  SmallVector<int64_t> sizes = range.sample;
  SmallVector<int64_t *> unknown;
  for (unsigned dim : llvm::seq(g.columnDim + 1))
    if (ShapedType::isDynamic(g.loopSizes[dim]))
      unknown.push_back(&sizes[dim]);
  while (!unknown.empty() && computeProduct(ArrayRef(sizes).take_front(
                                 g.columnDim + 1)) > mostResults) {
    int64_t &longest = **llvm::max_element(unknown, llvm::deref<std::less<>>());
    if (longest == 1)
      break;
    longest /= 2;
  }
  return sizes;
}

namespace mlir::qops {
class LoneLayerBuilder {
public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): tuning should repeat.
  LoneLayerBuilder(const GpuLayer &layer, SmallVector<int64_t> sizes)
      : layer(layer), g(layer.getGemm()), sizes(std::move(sizes)),
        b(g.op->getLoc(), g.op->getContext()) {}

  Expected<LoneLayer> build();

private:
  Value addInput(Type type, ArrayRef<int64_t> shape, Role role);
  Value addSize(int64_t size);
  Value import(Value value, ArrayRef<int64_t> shape = {},
               Role role = Role::Parameter);
  SmallVector<int64_t> getShape(const Access &access);
  Value importFactor(Value tensor, ArrayRef<int64_t> shape);
  Value importInput();
  qkernel::ContractOp cloneContraction();

  const GpuLayer &layer;
  const Gemm &g;
  const SmallVector<int64_t> sizes;
  TensorBuilder b;
  LoneLayer lone;
  func::FuncOp function;
  std::mt19937_64 random;
  /// Why the layer cannot run alone; empty if it can.
  StringRef obstacle;
};
} // namespace mlir::qops

Value LoneLayerBuilder::addInput(Type type, ArrayRef<int64_t> shape,
                                 Role role) {
  Type element = getElementTypeOrSelf(type);
  std::optional<DType> dtype = getDType(element);
  if (!dtype || isa<VectorType>(type)) {
    obstacle = "no array has the type of one of its operands";
  } else {
    size_t width = getSize(*dtype);
    std::vector<char> bytes(ShapedType::getNumElements(shape) * width);
    size_t period = std::min(bytes.size(), kPeriod * width);
    for (size_t offset = 0; offset < period; offset += width)
      llvm::StoreIntToMemory(drawElement(random, element, role, 8 * width),
                             reinterpret_cast<uint8_t *>(&bytes[offset]),
                             width);
    for (size_t offset = period; offset < bytes.size(); offset += period)
      std::memcpy(&bytes[offset], bytes.data(),
                  std::min(period, bytes.size() - offset));
    lone.inputs.push_back({*dtype, llvm::to_vector(shape), std::move(bytes)});
  }
  (void)function.insertArgument(function.getNumArguments(), type, {},
                                b.getLoc());
  return function.getArguments().back();
}

Value LoneLayerBuilder::addSize(int64_t size) {
  Value argument = addInput(b.getIndexType(), {}, Role::Parameter);
  std::memcpy(lone.inputs.back().bytes.data(), &size, sizeof(size));
  return argument;
}

Value LoneLayerBuilder::import(Value value, ArrayRef<int64_t> shape,
                               Role role) {
  if (matchPattern(value, m_Constant()))
    return b.clone(*value.getDefiningOp())->getResult(0);
  return addInput(value.getType(), shape, role);
}

/// A `?` is just large enough for the loops.
SmallVector<int64_t> LoneLayerBuilder::getShape(const Access &access) {
  auto type = dyn_cast<ShapedType>(access.value.getType());
  if (!type)
    return {};
  SmallVector<int64_t> shape(type.getShape());
  auto last = llvm::map_to_vector(sizes, [](int64_t size) { return size - 1; });
  AffineMap map =
      AffineMap::get(sizes.size(), 0, access.indices, b.getContext());
  for (auto [size, index] : llvm::zip(shape, map.compose(last))) {
    if (ShapedType::isDynamic(size))
      size = index + 1;
    else if (index >= size)
      obstacle = "one of its operands limits a `?` size";
  }
  return shape;
}

/// Keeps it known that floats were rounded to 16 bits.
Value LoneLayerBuilder::importFactor(Value tensor, ArrayRef<int64_t> shape) {
  auto type = cast<RankedTensorType>(tensor.getType());
  if (type.getElementType().isF32() && !matchPattern(tensor, m_Constant()))
    for (Type half : {Type(b.getF16Type()), Type(b.getBF16Type())})
      if (holdsOnlyHalves(tensor, half)) {
        Value halves = addInput(type.clone(half), shape, Role::Factor);
        return b.map(b.sizes(halves), b.getF32Type(), b.each(halves),
                     [&](ValueRange v) { return b.toF32(v[0]); });
      }
  return import(tensor, shape, Role::Factor);
}

/// Padding of a `?` width becomes a part of the input.
Value LoneLayerBuilder::importInput() {
  Value input = g.input.data.value;
  SmallVector<int64_t> shape = getShape(g.input.data);
  tensor::PadOp pad = findUniformPad(input);
  if (!pad || !pad.getLow().empty() || !pad.getHigh().empty())
    return importFactor(input, shape);
  for (auto [size, known, low, high] :
       llvm::zip_equal(shape, pad.getSourceType().getShape(),
                       pad.getStaticLow(), pad.getStaticHigh())) {
    int64_t needed = std::max<int64_t>(size - low - high, 1);
    if (ShapedType::isStatic(known) && known < needed)
      obstacle = "its input limits a `?` size";
    size = ShapedType::isStatic(known) ? known : needed;
  }
  IRMapping mapping;
  mapping.map(pad.getSource(), importFactor(pad.getSource(), shape));
  mapping.map(pad.getConstantPaddingValue(),
              import(pad.getConstantPaddingValue()));
  return b.clone(*pad, mapping)->getResult(0);
}

/// Each operand gets an input of its own, since one value may be two operands
/// whose samples differ.
qkernel::ContractOp LoneLayerBuilder::cloneContraction() {
  SmallVector<Value> parallel, reduction, extras;
  for (auto [dim, size] : llvm::enumerate(g.loopSizes))
    if (ShapedType::isDynamic(size))
      (dim <= g.columnDim ? parallel : reduction)
          .push_back(addSize(sizes[dim]));
  auto importAccess = [&](const Access &access) {
    return access.value ? import(access.value, getShape(access)) : Value();
  };
  Value input = importInput();
  unsigned weightsArgument = function.getNumArguments();
  Value weights = importFactor(g.weights.data.value, getShape(g.weights.data));
  if (layer.hasPreparedWeights() &&
      weightsArgument < function.getNumArguments())
    function.setArgAttr(weightsArgument, kConstantAttrName, b.getUnitAttr());
  Value inputZeroPoint = importAccess(g.input.zeroPoint),
        weightsZeroPoint = importAccess(g.weights.zeroPoint),
        initial = importAccess(g.initial);
  for (const Access &extra : g.epilogue.inputs)
    extras.push_back(importAccess(extra));

  IRMapping mapping;
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(g.op->getRegions(), captured);
  for (Value value : captured) {
    // Only a constant table that the sum indexes is sure to be read in bounds.
    if (isa<ShapedType>(value.getType()) &&
        (!matchPattern(value, m_Constant()) || g.epilogue.takesPosition()))
      obstacle = "its epilogue indexes a tensor";
    mapping.map(value, import(value));
  }

  auto op = cast<qkernel::ContractOp>(b.clone(*g.op, mapping));
  op->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  op.getDynamicParallelSizesMutable().assign(parallel);
  op.getDynamicReductionSizesMutable().assign(reduction);
  op.getInputMutable().assign(input);
  op.getWeightsMutable().assign(weights);
  op.getInitialMutable().assign(initial);
  op.getEpilogueInputsMutable().assign(extras);
  if (inputZeroPoint)
    op.getInputZeroPointMutable().assign(inputZeroPoint);
  if (weightsZeroPoint)
    op.getWeightsZeroPointMutable().assign(weightsZeroPoint);
  return op;
}

Expected<LoneLayer> LoneLayerBuilder::build() {
  Type result = g.op->getResult(0).getType();
  if (!getDType(getElementTypeOrSelf(result)))
    obstacle = "no array has the type of its result";
  lone.module = ModuleOp::create(b.getLoc());
  b.setInsertionPointToStart(lone.module->getBody());
  function = func::FuncOp::create(b, "main", b.getFunctionType({}, result));
  b.setInsertionPointToStart(function.addEntryBlock());
  lone.contraction = cloneContraction();
  func::ReturnOp::create(b, lone.contraction.getResult());
  if (!obstacle.empty())
    return createStringError(obstacle);
  return std::move(lone);
}

Expected<LoneLayer> LoneLayer::extract(const GpuLayer &layer,
                                       const RowRange &range,
                                       int64_t mostResults) {
  return LoneLayerBuilder(layer,
                          limitSample(layer.getGemm(), range, mostResults))
      .build();
}

Expected<SourceModule> LoneLayer::withSchedule(qkernel::ScheduleAttr schedule) {
  contraction.setScheduleAttr(schedule);
  return SourceModule::copyOf(*module);
}

SmallVector<ArrayView> LoneLayer::getInputs() const {
  return llvm::map_to_vector(inputs, [](const Input &input) {
    return ArrayView{input.dtype, input.shape, input.bytes.data()};
  });
}
