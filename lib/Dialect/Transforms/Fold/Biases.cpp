//===- Biases.cpp - Folding constant terms into an integer bias -----------===//
//
// A float bias gives `fma(f32(acc), m, b / sy)` and an integer one
// `f32(acc + n) * m`. Both round `(acc + n) * m` once, and so agree, if
// `b / sy` is exactly `n * m` and both conversions to `f32` are exact.
//
// The input's zero point is a term of the wrapping sum:
//
//   sum((x - zx) * (w - zw)) = sum(x * (w - zw)) - zx * sum(w - zw)
//
//===----------------------------------------------------------------------===//

#include "Dialect/Transforms/ConstantValues.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Folding.h"

using namespace mlir;
using namespace mlir::qops;

/// `f32` holds every integer up to this.
constexpr int64_t kLargestExactInteger = int64_t(1) << 24;

template <typename T>
static bool isAllZero(ArrayRef<T> values) {
  return llvm::all_of(values, [](T value) { return value == 0; });
}

static void setIntegerBias(LayerOpInterface op, ArrayRef<int32_t> values) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Tensor bias = Tensor::borrow(
      b.getI32Type(), static_cast<int64_t>(values.size()), values.data());
  op.setBias(createConstant(b, bias.getType(), bias, "bias"));
}

static std::optional<Quantization> getStaticParams(Value value) {
  std::optional<Quantization> q = Quantization::of(value.getType());
  return q && q->isStatic() ? q : std::nullopt;
}

/// A bias is the same for all rows, so it cannot hold parameters that are not.
static std::optional<Quantization> getInputParams(WeightedOpInterface op) {
  std::optional<Quantization> x = getStaticParams(op.getInput());
  return x && !x->axis ? x : std::nullopt;
}

/// For each output channel, the sum of `term(w - zw)` over its weights. None
/// unless those are constant, static and shared by all samples.
template <typename Term>
static std::optional<SmallVector<int64_t>> sumWeights(WeightedOpInterface op,
                                                      Term term) {
  std::optional<Quantization> w = getStaticParams(op.getWeights());
  if (!w || !isa<LayerOpInterface>(*op) || op.getWeightChannelAxis() != 0)
    return std::nullopt;
  std::optional<ConstantData> data = getConstantStorage(op.getWeights());
  if (!data)
    return std::nullopt;
  ArrayRef<int64_t> shape = op.getWeights().getType().getShape();
  int64_t depth = llvm::product_of(shape.drop_front());
  SmallVector<int64_t> sums(shape[0]);
  for (int64_t channel : llvm::seq(shape[0]))
    for (uint8_t byte :
         data->getElements<uint8_t>().slice(channel * depth, depth))
      sums[channel] +=
          term((w->isSigned() ? llvm::SignExtend64<8>(byte) : byte) -
               w->getZeroPoint(channel));
  return sums;
}

/// The integers that give the same bits as a float `bias`, if there are any.
static std::optional<SmallVector<int32_t>>
getExactIntegers(WeightedOpInterface op, ArrayRef<float> bias,
                 const Quantization &x, const Quantization &w, float sy) {
  SmallVector<int32_t> integers;
  for (auto [channel, b] : llvm::enumerate(bias)) {
    // A double holds the product of two 24-bit numbers.
    double m = x.getScale() * w.getScale(static_cast<int64_t>(channel)) / sy;
    double addend = b / sy, n = std::nearbyint(addend / m);
    if (!(std::abs(n) <= kLargestExactInteger) || n * m != addend)
      return std::nullopt;
    integers.push_back(static_cast<int32_t>(n));
  }

  int64_t lowest = x.isSigned() ? INT8_MIN : 0;
  int64_t largestInput = std::max(x.getZeroPoint() - lowest,
                                  lowest + UINT8_MAX - x.getZeroPoint());
  int64_t depth = llvm::product_of(op.getWeights().getType().getShape().slice(
      *op.getWeightChannelAxis() + 1));
  auto magnitudes = sumWeights(op, [](int64_t w) { return std::abs(w); });
  for (auto [channel, n] : llvm::enumerate(integers)) {
    int64_t magnitude = magnitudes
                            ? (*magnitudes)[channel]
                            : std::min(depth, kLargestExactInteger) * UINT8_MAX;
    if (n != 0 && largestInput * magnitude + std::abs(n) > kLargestExactInteger)
      return std::nullopt;
  }
  return integers;
}

static void foldBias(LayerOpInterface op, FoldRound &round) {
  std::optional<Quantization> x = getInputParams(op);
  std::optional<Quantization> w = getStaticParams(op.getWeights());
  if (!x || !w || !op.getBias())
    return;
  std::optional<ConstantData> bias = getConstantStorage(op.getBias());
  if (!bias)
    return;
  if (!getElementTypeOrSelf(op.getBias()).isF32()) {
    if (isAllZero(bias->getBytes())) {
      op.setBias(Value());
      round.didChange("zero biases dropped");
    }
    return;
  }

  if (op.getScale())
    return;
  std::optional<Quantization> y = getStaticParams(op->getResult(0));
  auto integers = getExactIntegers(op, bias->getElements<float>(), *x, *w,
                                   y ? y->getScale() : 1);
  if (!integers)
    return round.decline(op, "keeps its float bias: no integer one is sure to "
                             "give the same bits");
  setIntegerBias(op, *integers);
  round.didChange("float biases made integers");
}

static void foldZeroPoint(WeightedOpInterface op, FoldRound &round) {
  std::optional<Quantization> x = getInputParams(op);
  if (!x || x->getZeroPoint() == 0)
    return;
  auto decline = [&](StringRef why) {
    round.decline(op, "keeps its input's zero point: " + why);
  };
  if (auto conv = dyn_cast<Conv2DOp>(*op);
      conv && !isAllZero(conv.getPadding()))
    return decline("padding stands for it");
  std::optional<ConstantData> bias;
  if (op.getBias() && !getElementTypeOrSelf(op.getBias()).isF32())
    bias = getConstantStorage(op.getBias());
  if (op.getBias() && !bias)
    return decline("the bias is not a constant of integers");
  auto sums = sumWeights(op, [](int64_t w) { return w; });
  if (!sums)
    return decline("it is not a conv2d or FC with constant weights");

  SmallVector<int32_t> folded;
  for (auto [channel, sum] : llvm::enumerate(*sums))
    folded.push_back(static_cast<int32_t>(
        (bias ? bias->getElements<int32_t>()[channel] : 0) -
        x->getZeroPoint() * sum));
  setIntegerBias(cast<LayerOpInterface>(*op), folded);
  x->zeroPoints = {0};
  x->min = std::min<int64_t>(x->min, 0);
  x->max = std::max<int64_t>(x->max, 0);
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Type type = op.getInput().getType().clone(x->getElementType(b.getContext()));
  op->setOperand(0, joinParts(b, type, splitIntoParts(b, op.getInput())));
  round.didChange("zero points moved into biases");
}

void qops::foldBiases(func::FuncOp function, FoldRound &round) {
  function.walk([&](LayerOpInterface op) { foldBias(op, round); });
}

void qops::foldZeroPoints(func::FuncOp function, FoldRound &round) {
  function.walk([&](WeightedOpInterface op) { foldZeroPoint(op, round); });
}
