//===- Output.cpp - From a real value to an op's result -------------------===//

#include "Output.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

Value qops::roundClamped(ScalarBuilder &b, Value t, Value low, Value high) {
  Value clamped = b.max(b.min(t, high), low);
  return b.convert(math::RoundEvenOp::create(b, clamped), b.getI32Type());
}

/// `sat(rne(t) + z)`.
static Value saturate(ScalarBuilder &b, Value t, const Quantization &q,
                      Value scale, Value zeroPoint, Activation activation,
                      bool mayBeNaN) {
  if (mayBeNaN) {
    Value isNumber = arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, t, t);
    t = b.select(isNumber, t, b.f32(0));
  }
  if (!q.is8Bit()) {
    // f64 holds every i32, and any sum that does not saturate.
    Type f64 = b.getF64Type();
    Value rounded = b.convert(math::RoundEvenOp::create(b, t), f64);
    Value sum = b.add(rounded, b.convert(zeroPoint, f64));
    Value clamped = b.min(sum, b.like(sum, q.max));
    return b.convert(b.max(clamped, b.like(sum, q.min)), b.getI32Type());
  }
  auto bound = [&](int64_t code) {
    return b.toF32(b.sub(b.i32(code), zeroPoint));
  };
  Value low = activation == Activation::None ? bound(q.min) : b.f32(0);
  Value high = bound(q.max);
  if (activation == Activation::Relu6)
    high =
        b.min(high, b.createOrFold<math::RoundEvenOp>(b.div(b.f32(6), scale)));
  return b.convert(b.add(roundClamped(b, t, low, high), zeroPoint),
                   b.getI8Type());
}

/// The tensor of `sat(rne(body) + z)` under the parameters of `target`.
static Value mapSaturated(OpLowering &b, ArrayRef<Value> sizes,
                          SmallVector<Access> inputs, const Operand &target,
                          Activation activation, bool mayBeNaN,
                          TensorBuilder::Body body) {
  const Quantization &q = *target.quantization;
  inputs.push_back(target.at(target.zeroPoint, b.loops(sizes.size())));
  return b.map(sizes, getStorageType(b.getContext(), q.storage), inputs,
               [&](ValueRange v) {
                 return saturate(b, body(v.drop_back()), q, target.scale,
                                 v.back(), activation, mayBeNaN);
               });
}

Output::Output(OpLowering &b, Sizes computed)
    : b(b), sizes(b.getResultSizes(std::move(computed))) {
  Type type = b.getOp()->getResult(0).getType();
  Parts given;
  if (auto op = dyn_cast<QuantizingOpInterface>(b.getOp())) {
    activation = op.getActivation();
    if (op.getScale())
      given = {b.getParts(op.getScale())[0], b.getParts(op.getZeroPoint())[0]};
  }
  std::optional<Quantization> q = Quantization::of(type);
  if (q && (q->isStatic() || !given.empty())) {
    target = b.withParameters(type, /*data=*/{}, sizes, given);
    return;
  }
  chosen = q;
  target.scale = b.f32(1);
}

Access Output::readScale() const {
  return target.at(target.scale, b.loops(sizes.size()));
}

/// These comparisons keep NaN and turn -0 into +0, as `maximumf` does, in a
/// third of its instructions.
Value Output::activate(Value t) {
  if (activation != Activation::None) {
    Value zero = b.f32(0);
    t = b.select(b.lessEqual(t, zero), zero, t);
  }
  if (activation == Activation::Relu6) {
    Value six = b.f32(6);
    t = b.select(b.less(six, t), six, t);
  }
  return t;
}

Value Output::map(ArrayRef<Value> sizes, SmallVector<Access> inputs,
                  bool mayBeNaN, TensorBuilder::Body body) {
  if (target.quantization)
    return mapSaturated(b, sizes, std::move(inputs), target, activation,
                        mayBeNaN, body);
  return b.map(sizes, b.getF32Type(), inputs,
               [&](ValueRange v) { return activate(body(v)); });
}

Parts Output::finish(Value tensor) {
  if (!chosen)
    return withParametersOf(tensor, target);
  Parts parameters = chooseParams(b, tensor, {chosen->storage, chosen->axis});
  auto unpack = [&](Value p) { return chosen->axis ? p : b.extract(p); };
  target = {
      {}, chosen, unpack(parameters[0]), unpack(parameters[1]), parameters};
  Value codes = mapSaturated(b, b.sizes(tensor), {b.each(tensor), readScale()},
                             target, Activation::None, /*mayBeNaN=*/true,
                             [&](ValueRange v) { return b.div(v[0], v[1]); });
  return withParametersOf(codes, target);
}

Parts qops::chooseParams(OpLowering &b, Value tensor,
                         const ParamsRequest &request) {
  Sizes sizes;
  Indices slice;
  if (request.axis) {
    sizes = {b.size(tensor, *request.axis)};
    slice = {b.getAffineDimExpr(*request.axis)};
  }
  Access low = {b.fill(sizes, b.f32(0)), slice};
  Access high = {b.fill(sizes, b.f32(0)), slice};
  SmallVector<Value> range =
      b.generic(b.each(tensor), {low, high}, [&](ValueRange v) {
        Value isFinite = b.isFinite(v[0]);
        Value x = b.select(isFinite, v[0], b.f32(0));
        return SmallVector<Value>{b.min(v[1], x), b.max(v[2], x)};
      });

  int64_t codes = request.reducesRange ? 128 : 256;
  int64_t qmin = request.storage == Storage::U8 ? 0 : -codes / 2;
  int64_t qmax = qmin + codes - 1;
  auto choose = [&](ValueRange v) -> SmallVector<Value> {
    Value lo = v[0], hi = v[1], scale;
    if (request.isSymmetric) {
      scale = b.div(b.max(arith::NegFOp::create(b, lo), hi), codes / 2 - 1);
    } else {
      // Halving first keeps the widest range finite.
      Value halfHigh = b.div(hi, 2);
      Value halfRange = b.sub(halfHigh, b.div(lo, 2));
      scale = b.div(halfRange, b.f32(static_cast<float>(qmax - qmin) / 2));
    }
    scale = b.max(scale, b.f32(FLT_MIN));
    Value isAllZero = b.equal(lo, hi);
    scale = b.select(isAllZero, b.f32(1), scale);
    if (request.isSymmetric)
      return {scale, b.i32(qmin + codes / 2)};
    Value lowest = b.like(lo, qmin), highest = b.like(lo, qmax);
    return {scale,
            roundClamped(b, b.sub(lowest, b.div(lo, scale)), lowest, highest)};
  };
  return b.generic({b.each(range[0]), b.each(range[1])},
                   {b.each(b.empty(sizes, b.getF32Type())),
                    b.each(b.empty(sizes, b.getI32Type()))},
                   choose);
}
