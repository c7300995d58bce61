//===- RoundTrips.cpp - Upstream ops before a quantize --------------------===//

#include "RoundTrips.h"

#include "Dialect/Transforms/Rewriting.h"
#include "Elements.h"
#include "Matchers.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Builders/TensorBuilder.h"
#include "qops/Reference/StaticParams.h"

using namespace mlir;
using namespace mlir::qops;

/// The quantization of bytes with one static scale; none for any other type.
static std::optional<Quantization> getUniformBytes(Type type) {
  std::optional<Quantization> q = Quantization::of(type);
  return q && q->is8Bit() && q->isStatic() && !q->axis ? q : std::nullopt;
}

/// Takes a multiplication by a constant off `element`, and returns the
/// constant.
static float peelMultiplier(Value &element) {
  auto step = WithParameter::of(getMaker<arith::MulFOp>(element));
  if (!step || step->parameter.axis)
    return 1;
  element = step->element;
  return static_cast<float>(step->parameter.values[0]);
}

static Value clampCodes(TensorBuilder &b, Value bytes, const Quantization &q,
                        int64_t low, int64_t high) {
  return b.map(b.sizes(bytes), b.getI8Type(), b.each(bytes), [&](ValueRange v) {
    Value lowest = b.like(v[0], static_cast<int8_t>(low));
    Value highest = b.like(v[0], static_cast<int8_t>(high));
    if (q.isSigned())
      return b.min(b.max(v[0], lowest), highest);
    return b.createOrFold<arith::MinUIOp>(
        b.createOrFold<arith::MaxUIOp>(v[0], lowest), highest);
  });
}

bool qops::removeRoundTrip(QuantizeOp op) {
  Value element = op.getInput();
  float multiplier = peelMultiplier(element);
  Limited limited = Limited::of(element);
  Value real = getAligned(limited.element);
  Value codes = real ? getDequantized(real) : Value();
  auto x = codes ? getUniformBytes(codes.getType()) : std::nullopt;
  auto y = getUniformBytes(op.getType());
  if (!x || !y || x->storage != y->storage ||
      cast<ShapedType>(codes.getType()).getShape() != op.getType().getShape())
    return false;

  auto convert = [&](int64_t code) {
    double value = numerics::rescale(code, getAffineParams(*x), 1);
    value = std::clamp(value, limited.low, limited.high);
    return numerics::quantize(static_cast<float>(value) * multiplier,
                              getAffineParams(*y), getCodeRange(*y));
  };
  // A narrow type's storage may hold any byte, unless an op has saturated it.
  int64_t first = x->isSigned() ? INT8_MIN : 0, last = first + UINT8_MAX;
  int64_t low = convert(first), high = convert(last);
  if (low > high ||
      !llvm::all_of(llvm::seq_inclusive(first, last), [&](int64_t code) {
        return convert(code) == std::clamp(code, low, high);
      }))
    return false;
  if (codes.getDefiningOp<QuantizingOpInterface>()) {
    first = x->min;
    last = x->max;
  }
  TensorBuilder b(op.getLoc(), op);
  bool clamps = low > first || high < last;
  if (clamps || codes.getType() != op.getType()) {
    codes = splitIntoParts(b, codes)[0];
    codes = joinParts(b, op.getType(),
                      clamps ? clampCodes(b, codes, *x, low, high) : codes);
  }
  replaceAndErase(op, codes);
  return true;
}

void qops::dropImpliedClamp(QuantizeOp op) {
  std::optional<Quantization> q = getUniformBytes(op.getType());
  Limited limited = Limited::of(op.getInput());
  Value real = getAligned(limited.element);
  if (!q || !real || real == op.getInput() ||
      real.getType() != op.getInput().getType())
    return;
  auto getCode = [&](double value) {
    return numerics::quantize(static_cast<float>(value), getAffineParams(*q),
                              getCodeRange(*q));
  };
  // A NaN gives the zero point, but a clamp may turn it into one of its ends.
  bool treatsNaNAlike = limited.keepsNaN || (std::isinf(limited.high) &&
                                             q->getZeroPoint() == q->min);
  if (getCode(limited.low) != q->min || getCode(limited.high) != q->max ||
      !treatsNaNAlike)
    return;
  Operation *clamp = op.getInput().getDefiningOp();
  op.getInputMutable().assign(real);
  eraseWithDeadProducers(clamp);
}

/// The scale under which the users of `op` read its codes, if it is as good as
/// `scale`. The two then have one type.
static float snapToUsers(QuantizeOp op, float scale) {
  constexpr float kRoundingError = 1e-6F;
  for (Operation *bytes : op->getUsers())
    for (Operation *user : bytes->getUsers())
      if (auto cast = dyn_cast<quant::StorageCastOp>(user))
        if (auto q = getUniformBytes(cast.getType());
            q && std::abs(q->getScale() / scale - 1) < kRoundingError)
          return q->getScale();
  return scale;
}

QuantizeOp qops::absorbMultiplier(QuantizeOp op) {
  std::optional<Quantization> q = getUniformBytes(op.getType());
  Value element = op.getInput();
  float scale = 1 / peelMultiplier(element);
  Value real = getAligned(element);
  if (!q || q->getScale() != 1 || scale == 1 || !real ||
      real.getType() != op.getInput().getType() || !op.getInput().hasOneUse() ||
      !std::isnormal(scale) || scale < 0 || !findFusableSource(real))
    return op;
  q->scales = {snapToUsers(op, scale)};
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto scaled = QuantizeOp::create(
      b, op.getType().clone(q->getElementType(b.getContext())), real,
      /*scale=*/Value(), /*zero_point=*/Value());
  replaceAndErase(op, joinParts(b, op.getType(), splitIntoParts(b, scaled)));
  return scaled;
}

SmallVector<QuantizeOp> qops::quantizeBeforeConcat(QuantizeOp op) {
  auto concat = op.getInput().getDefiningOp<tensor::ConcatOp>();
  if (!concat || !concat->hasOneUse() || !getUniformBytes(op.getType()) ||
      concat->getBlock() != op->getBlock() ||
      concat->hasAttr(kKeepFloatAttrName))
    return {};
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<QuantizeOp> quantizes;
  SmallVector<Value> inputs;
  for (Value input : concat.getInputs()) {
    auto type = cast<RankedTensorType>(input.getType());
    quantizes.push_back(QuantizeOp::create(
        b, type.clone(op.getType().getElementType()), input, /*scale=*/Value(),
        /*zero_point=*/Value()));
    inputs.push_back(quantizes.back());
  }
  replaceAndErase(op,
                  ConcatOp::create(b, op.getType(), inputs,
                                   /*scale=*/Value(), /*zero_point=*/Value(),
                                   concat.getDim()));
  return quantizes;
}
