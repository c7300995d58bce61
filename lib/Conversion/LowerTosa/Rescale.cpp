//===- Rescale.cpp - TOSA's fixed-point multiplication --------------------===//
//
// TOSA defines, in 64 bits,
//
//   (v * m + 2^(s - 1) + nudge) >> s
//
// where the nudge is 2^30 with the sign of `v` under double rounding with
// `s > 31`, and otherwise 0. Vectors hold twice as many 32-bit lanes, and AVX2
// cannot shift signed 64-bit ones, so where the constants allow it only the
// product is wide. Every form gives the same bits.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// The cheapest way to scale that suits every channel.
enum class ScaleForm {
  /// Every multiplier is a power of two that makes the product an integer.
  ShiftLeft,
  /// Every shift is over 32, or each is 32, so only the product's high word
  /// counts.
  HighWord,
  /// TOSA's formula as it stands.
  Wide
};

class RescaleLowering {
public:
  explicit RescaleLowering(tosa::RescaleOp op);

  Value emit(Value input, Value inputZero, Value outputZero);
  /// Narrows the range of the result.
  void clampTo(int64_t lowest, int64_t highest);

private:
  void chooseForm();
  /// `get` of each channel's multiplier and shift, as an operand of the body.
  Access perChannel(Type type, function_ref<int64_t(int64_t, int64_t)> get);
  Access readParameter(Value tensor);
  SmallVector<Access> getParameters();
  Value scaleByHighWord(Value v, ValueRange parameters);
  Value scaleWide(Value v, Value multiplier, Value shift);
  Value scale(Value v, ValueRange parameters);

  Value widen(Value v) { return b.convert(v, b.getI64Type()); }
  Value narrow(Value v) { return b.convert(v, b.getI32Type()); }
  Value wide(int64_t value) {
    return arith::ConstantIntOp::create(b, value, 64);
  }
  Value shiftRight(Value v, Value amount) {
    return b.createOrFold<arith::ShRSIOp>(v, amount);
  }
  Value shiftRight(Value v, int64_t amount) {
    return shiftRight(v, b.like(v, amount));
  }

  tosa::RescaleOp op;
  TensorBuilder b;
  /// Empty unless both are constant.
  SmallVector<int64_t> multipliers, shifts;
  ScaleForm form = ScaleForm::Wide;
  bool roundsTwice;
  /// Whether every negative value ends at `low`, however it is rounded.
  bool clampsNegatives = false;
  int64_t low, high;
};
} // namespace

RescaleLowering::RescaleLowering(tosa::RescaleOp op)
    : op(op), b(op.getLoc(), op),
      roundsTwice(op.getRoundingMode() == tosa::RoundingMode::DOUBLE_ROUND) {
  unsigned width = op.getType().getElementTypeBitWidth();
  low = op.getOutputUnsigned() ? 0 : llvm::minIntN(width);
  high = op.getOutputUnsigned() ? static_cast<int64_t>(llvm::maxUIntN(width))
                                : llvm::maxIntN(width);
}

void RescaleLowering::clampTo(int64_t lowest, int64_t highest) {
  low = lowest;
  high = highest;
}

void RescaleLowering::chooseForm() {
  auto m = getConstantIntegers(op.getMultiplier());
  auto s = getConstantIntegers(op.getShift());
  if (!m || !s || m->size() != s->size() || m->empty() ||
      op.getInput().getType().getElementTypeBitWidth() > 32)
    return;
  multipliers = *m;
  shifts = *s;
  // A dead channel gives 0 under any shift, and should not decide the form.
  for (auto [multiplier, shift] : llvm::zip(multipliers, shifts))
    if (multiplier == 0)
      shift = *llvm::max_element(*s);
  roundsTwice &= *llvm::max_element(shifts) > 31;
  if (llvm::all_of(llvm::zip(multipliers, shifts), [](auto channel) {
        auto [multiplier, shift] = channel;
        return llvm::isPowerOf2_64(multiplier) && multiplier >> shift != 0;
      }))
    form = ScaleForm::ShiftLeft;
  else if (*llvm::min_element(shifts) > 32 ||
           (llvm::all_equal(shifts) && shifts[0] == 32))
    form = ScaleForm::HighWord;
}

Access
RescaleLowering::perChannel(Type type,
                            function_ref<int64_t(int64_t, int64_t)> get) {
  SmallVector<APInt> values;
  for (auto [multiplier, shift] : llvm::zip(multipliers, shifts))
    values.emplace_back(type.getIntOrFloatBitWidth(), get(multiplier, shift),
                        /*isSigned=*/true);
  if (llvm::all_equal(values))
    return {arith::ConstantIntOp::create(b, type, values[0]), {}};
  auto vector = RankedTensorType::get(llvm::size(values), type);
  return readParameter(
      arith::ConstantOp::create(b, DenseElementsAttr::get(vector, values)));
}

Access RescaleLowering::readParameter(Value tensor) {
  if (!op.getPerChannel())
    return {b.extract(tensor, b.index(0)), {}};
  return {tensor, {b.getAffineDimExpr(op.getType().getRank() - 1)}};
}

SmallVector<Access> RescaleLowering::getParameters() {
  if (multipliers.empty())
    return {readParameter(op.getMultiplier()), readParameter(op.getShift())};
  Type i32 = b.getI32Type();
  if (form == ScaleForm::ShiftLeft)
    return {perChannel(
        i32, [](int64_t m, int64_t s) { return llvm::Log2_64(m) - s; })};
  Access multiplier = perChannel(i32, [](int64_t m, int64_t) { return m; });
  if (form != ScaleForm::HighWord)
    return {multiplier, perChannel(i32, [](int64_t, int64_t s) { return s; })};
  return {
      multiplier,
      perChannel(i32, [](int64_t, int64_t s) { return (1 << (s - 32)) / 2; }),
      perChannel(i32, [](int64_t, int64_t s) { return s - 32; })};
}

/// Above 32, `2^(s - 1)` is a multiple of 2^32, and is added to the high word.
Value RescaleLowering::scaleByHighWord(Value v, ValueRange parameters) {
  Value product = b.mul(widen(v), widen(parameters[0]));
  product = b.add(product, wide((roundsTwice ? int64_t{1} << 30 : 0) +
                                (shifts[0] == 32 ? int64_t{1} << 31 : 0)));
  Value word;
  if (roundsTwice && !clampsNegatives) {
    // A negative value has been nudged 2^31 too far.
    Value doubled = narrow(shiftRight(product, 31));
    word = shiftRight(b.add(doubled, shiftRight(v, 31)), 1);
  } else {
    word = narrow(shiftRight(product, 32));
  }
  return shiftRight(b.add(word, parameters[1]), parameters[2]);
}

Value RescaleLowering::scaleWide(Value v, Value multiplier, Value shift) {
  Value one = wide(1);
  shift = widen(shift);
  Value round = b.createOrFold<arith::ShRUIOp>(
      b.createOrFold<arith::ShLIOp>(one, shift), one);
  if (roundsTwice) {
    Value nudge = b.select(b.less(wide(31), shift), b.i32(1 << 30), b.i32(0));
    round = b.add(round, widen(b.select(b.less(v, b.like(v, 0)),
                                        b.sub(b.i32(0), nudge), nudge)));
  }
  return narrow(
      shiftRight(b.add(b.mul(widen(v), widen(multiplier)), round), shift));
}

Value RescaleLowering::scale(Value v, ValueRange parameters) {
  if (form == ScaleForm::ShiftLeft)
    return b.createOrFold<arith::ShLIOp>(v, parameters[0]);
  if (form == ScaleForm::HighWord)
    return scaleByHighWord(v, parameters);
  return scaleWide(v, parameters[0], parameters[1]);
}

Value RescaleLowering::emit(Value input, Value inputZero, Value outputZero) {
  Type i32 = b.getI32Type(), result = op.getType().getElementType();
  Type work = getElementTypeOrSelf(input).getIntOrFloatBitWidth() > 32
                  ? b.getI64Type()
                  : i32;
  inputZero =
      b.convert(b.extract(inputZero, b.index(0)), work, !op.getInputUnsigned());
  outputZero = b.convert(b.extract(outputZero, b.index(0)), i32,
                         !op.getOutputUnsigned());
  std::optional<int64_t> zero = getConstantIntValue(outputZero);
  clampsNegatives = zero && *zero <= low;
  chooseForm();

  // Clamping first keeps the sum from wrapping. An `i32` has no zero point.
  if (result.isInteger(32))
    outputZero = b.i32(0);
  Value least = b.sub(b.i32(low), outputZero);
  Value most = b.sub(b.i32(high), outputZero);
  SmallVector<Access> inputs = getParameters();
  inputs.push_back(b.each(input));
  return b.map(b.sizes(input), result, inputs, [&](ValueRange v) {
    Value centered =
        b.sub(b.convert(v.back(), work, !op.getInputUnsigned()), inputZero);
    Value y = b.max(scale(centered, v.drop_back()), least);
    return b.convert(b.add(b.min(y, most), outputZero), result);
  });
}

static LogicalResult requireRange(tosa::RescaleOp op, StringRef name,
                                  Value constant, int64_t least, int64_t most) {
  for (int64_t value :
       getConstantIntegers(constant).value_or(SmallVector<int64_t>()))
    if (value < least || value > most)
      return op.emitOpError() << "has the " << name << " " << value
                              << ", expected " << least << " to " << most;
  return success();
}

LogicalResult qops::lowerRescale(tosa::RescaleOp op) {
  if (failed(
          requireRange(op, "multiplier", op.getMultiplier(), 0, INT32_MAX)) ||
      failed(requireRange(op, "shift", op.getShift(), 2, 62)))
    return failure();
  RescaleLowering lowering(op);
  auto clamp = op->hasOneUse() && !op.getOutputUnsigned()
                   ? dyn_cast<tosa::ClampOp>(*op->user_begin())
                   : nullptr;
  if (clamp)
    lowering.clampTo(cast<IntegerAttr>(clamp.getMinVal()).getInt(),
                     cast<IntegerAttr>(clamp.getMaxVal()).getInt());
  replaceTosaOp(
      op, lowering.emit(op.getInput(), op.getInputZp(), op.getOutputZp()));
  if (clamp)
    replaceTosaOp(clamp, clamp.getInput());
  return success();
}
