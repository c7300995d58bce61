//===- RoundingInstructions.cpp - Requantization by saturation ------------===//
//
//   trunci(fptosi(roundeven(max(min(t, high), low))) + z)
//     =>  packus(packss(cvtps2dq(min(t, high)), ...) +sat z, ...)
//
// `cvtps2dq` rounds to even in the default mode, which the runtime sets. It
// gives INT_MIN for anything too negative, which the packs saturate to their
// lowest value, so the lower bound can be applied to the bytes. So can the
// upper bound if `t` is known to fit 32 bits, and on Arm, whose `fcvtns`
// saturates both ways:
//
//     =>  sqxtun(sqxtn(fcvtns(t)) +sat z)
//
// The packs also serve an integer that is clamped, as in TOSA's rescale.
//
//===----------------------------------------------------------------------===//

#include "RoundingInstructions.h"

#include "Codegen/CPU/VectorPieces.h"
#include "ReciprocalDivision.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "qops/Dialect/IR/StepAttributes.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// The intrinsics of one vector width.
struct Intrinsics {
  bool isX86;
  int64_t bits;
  StringLiteral round, packWords, packSigned, packUnsigned;
};

struct CodeBounds {
  bool fitBytes() const {
    return lowest <= highest && lowest >= -128 &&
           highest <= (lowest < 0 ? 127 : 255);
  }

  int64_t lowest, highest;
};

/// `fptosi(roundeven(max(min(t, high), low))) + zeroPoint`, whose results have
/// constant bounds.
struct Requantization : CodeBounds {
  arith::MinNumFOp belowHigh;
  arith::MaxNumFOp clamped;
  /// A scalar.
  Value zeroPoint;
};

/// `min(max(words, low), high) + zeroPoint`, with constants.
struct Saturation : CodeBounds {
  Value words;
  int64_t zeroPoint;
};

class RoundingSelector {
public:
  RoundingSelector(Operation *op, const CpuTarget &target);

  SmallVector<Value> round(Value floats);
  SmallVector<Value> roundThenClamp(const Requantization &r);
  Value narrow(const Requantization &r, int64_t width);
  Value narrow(const Saturation &s, int64_t width) {
    return packBytes(s, splitVector(b, s.words, lanes), s.zeroPoint,
                     /*mayExceed=*/true, width);
  }

  ScalarBuilder b;

private:
  Value call(StringRef name, unsigned elementBits, ValueRange operands);
  Value pack(StringRef name, unsigned elementBits, Value low, Value high);
  Value packBytes(const CodeBounds &r, ArrayRef<Value> words, int64_t zeroPoint,
                  bool mayExceed, int64_t width);
  SmallVector<Value> roundExactly(const Requantization &r,
                                  ArrayRef<Operation *> redone);

  const Intrinsics &intrinsics;
  int64_t lanes;
  bool hasFma;
};
} // namespace

static constexpr Intrinsics kIntrinsics[] = {
    {true, 128, "llvm.x86.sse2.cvtps2dq", "llvm.x86.sse2.packssdw.128",
     "llvm.x86.sse2.packsswb.128", "llvm.x86.sse2.packuswb.128"},
    {true, 256, "llvm.x86.avx.cvt.ps2dq.256", "llvm.x86.avx2.packssdw",
     "llvm.x86.avx2.packsswb", "llvm.x86.avx2.packuswb"},
    {true, 512, "llvm.x86.avx512.mask.cvtps2dq.512",
     "llvm.x86.avx512.packssdw.512", "llvm.x86.avx512.packsswb.512",
     "llvm.x86.avx512.packuswb.512"},
    {false, 128, "llvm.aarch64.neon.fcvtns", "llvm.aarch64.neon.sqxtn",
     "llvm.aarch64.neon.sqxtn", "llvm.aarch64.neon.sqxtun"},
};

RoundingSelector::RoundingSelector(Operation *op, const CpuTarget &target)
    : b(op->getLoc(), op),
      intrinsics(*llvm::find_if(kIntrinsics,
                                [&](const Intrinsics &row) {
                                  return row.isX86 == target.isX86() &&
                                         row.bits == target.vectorBits;
                                })),
      lanes(target.getLanes()),
      hasFma(target.getDot(DotOperands::F32)->accumulates) {}

/// Whether `op` is a `min` or `max` of floats that are not NaN.
static bool isMinMaxWithoutNaN(Operation *op) {
  return isa_and_present<arith::MinNumFOp, arith::MaxNumFOp>(op) &&
         arith::bitEnumContainsAll(cast<arith::ArithFastMathInterface>(op)
                                       .getFastMathFlagsAttr()
                                       .getValue(),
                                   arith::FastMathFlags::nnan);
}

/// If the vector `value` is `fptosi(roundeven(x))` from `f32` to `i32`, returns
/// `x`; else null.
static Value matchRounded(Value value) {
  auto conversion = value.getDefiningOp<arith::FPToSIOp>();
  auto type = dyn_cast<VectorType>(value.getType());
  if (!conversion || !type || type.getRank() != 1 || type.isScalable() ||
      !type.getElementType().isInteger(32) ||
      !getElementTypeOrSelf(conversion.getIn()).isF32())
    return {};
  auto rounding = conversion.getIn().getDefiningOp<math::RoundEvenOp>();
  return rounding ? rounding.getOperand() : Value();
}

/// Matches `bound` as a splat of `f32(code - zeroPoint)`, and returns `code`.
static std::optional<int64_t> matchCode(ScalarBuilder &b, Value bound,
                                        Value zeroPoint) {
  std::optional<int64_t> z = getConstantIntValue(zeroPoint);
  if (APFloat known(0.0F); matchPattern(bound, m_ConstantFloat(&known))) {
    double value = known.convertToDouble();
    bool isSmall =
        z && known.isInteger() && std::abs(*z) <= 255 && std::abs(value) <= 510;
    return isSmall ? std::optional(std::lround(value) + *z) : std::nullopt;
  }
  APInt code;
  Value scalar = getRepeated(b, bound);
  auto difference =
      m_Op<arith::SubIOp>(m_ConstantInt(&code), matchers::m_Val(zeroPoint));
  if (scalar && matchPattern(scalar, m_Op<arith::SIToFPOp>(difference)))
    return code.getSExtValue();
  return std::nullopt;
}

/// Matches only where every result fits a signed or an unsigned byte.
static std::optional<Requantization> matchRequantization(ScalarBuilder &b,
                                                         Value value) {
  auto sum = value.getDefiningOp<arith::AddIOp>();
  Value clamped = matchRounded(sum ? sum.getLhs() : value);
  auto floor = clamped ? clamped.getDefiningOp<arith::MaxNumFOp>() : nullptr;
  auto ceiling =
      floor ? floor.getLhs().getDefiningOp<arith::MinNumFOp>() : nullptr;
  if (!ceiling)
    return std::nullopt;
  Value zeroPoint = sum ? getRepeated(b, sum.getRhs()) : b.i32(0);
  if (!zeroPoint)
    return std::nullopt;
  std::optional<int64_t> lowest = matchCode(b, floor.getRhs(), zeroPoint);
  std::optional<int64_t> highest = matchCode(b, ceiling.getRhs(), zeroPoint);
  if (!lowest || !highest || !CodeBounds{*lowest, *highest}.fitBytes())
    return std::nullopt;
  return Requantization{{*lowest, *highest}, ceiling, floor, zeroPoint};
}

static std::optional<Saturation> matchSaturation(Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  if (!type || type.getRank() != 1 || type.isScalable() ||
      !type.getElementType().isInteger(32))
    return std::nullopt;
  APInt zeroPoint(32, 0), low, high;
  if (auto sum = value.getDefiningOp<arith::AddIOp>();
      sum && matchPattern(sum.getRhs(), m_ConstantInt(&zeroPoint)))
    value = sum.getLhs();
  Value words;
  auto floor =
      m_Op<arith::MaxSIOp>(matchers::m_Any(&words), m_ConstantInt(&low));
  if (!matchPattern(value, m_Op<arith::MinSIOp>(floor, m_ConstantInt(&high))) ||
      !zeroPoint.isSignedIntN(9))
    return std::nullopt;
  int64_t z = zeroPoint.getSExtValue();
  Saturation s = {{low.getSExtValue() + z, high.getSExtValue() + z}, words, z};
  return s.fitBytes() ? std::optional(s) : std::nullopt;
}

Value RoundingSelector::call(StringRef name, unsigned elementBits,
                             ValueRange operands) {
  auto type = VectorType::get(intrinsics.bits / elementBits,
                              b.getIntegerType(elementBits));
  return LLVM::CallIntrinsicOp::create(b, type, b.getStringAttr(name), operands)
      .getResult(0);
}

/// Narrows two registers into one, saturating each element to half its width.
Value RoundingSelector::pack(StringRef name, unsigned elementBits, Value low,
                             Value high) {
  if (intrinsics.isX86)
    return call(name, elementBits, {low, high});
  auto type = cast<VectorType>(low.getType());
  auto narrowOne = [&](Value wide) {
    return LLVM::CallIntrinsicOp::create(
               b, type.clone(b.getIntegerType(elementBits)),
               b.getStringAttr(name), wide)
        .getResult(0);
  };
  return joinVectors(b, {narrowOne(low), narrowOne(high)},
                     2 * type.getNumElements());
}

/// The rounded `floats`, a register at a time.
SmallVector<Value> RoundingSelector::round(Value floats) {
  return llvm::map_to_vector(splitVector(b, floats, lanes), [&](Value piece) {
    SmallVector<Value> operands = {piece};
    // No lane is masked, and 4 is the current rounding mode.
    if (intrinsics.bits == 512)
      llvm::append_values(operands,
                          b.constant(VectorType::get(lanes, b.getI32Type()), 0),
                          b.constant(b.getI16Type(), -1), b.i32(4));
    return call(intrinsics.round, 32, operands);
  });
}

/// The results as 32-bit lanes, with both bounds applied. The ops `redone` are
/// cloned first, to compute the input again.
SmallVector<Value>
RoundingSelector::roundExactly(const Requantization &r,
                               ArrayRef<Operation *> redone) {
  IRMapping copies;
  for (Operation *op : redone)
    b.clone(*op, copies);
  b.clone(*r.belowHigh, copies);
  Value zeroPoint = splitVector(b, r.zeroPoint, lanes).front();
  return llvm::map_to_vector(
      round(b.clone(*r.clamped, copies)->getResult(0)),
      [&](Value word) { return b.add(word, zeroPoint); });
}

/// The results before their zero point is added, for a `t` that fits 32 bits.
/// On Zen, integer bounds run on any pipe, while float ones compete with the
/// conversions for two.
SmallVector<Value> RoundingSelector::roundThenClamp(const Requantization &r) {
  int64_t zeroPoint = *getConstantIntValue(r.zeroPoint);
  return llvm::map_to_vector(
      round(r.belowHigh->getOperand(0)), [&](Value word) {
        return b.max(b.min(word, b.like(word, r.highest - zeroPoint)),
                     b.like(word, r.lowest - zeroPoint));
      });
}

Value RoundingSelector::narrow(const Requantization &r, int64_t width) {
  Value t = r.belowHigh->getOperand(0);
  if (std::optional<Quotient> quotient =
          hasFma ? Quotient::match(b, t) : std::nullopt) {
    auto divide = [&] { return roundExactly(r, quotient->ops); };
    return packBytes(r, quotient->round(b, lanes, r.zeroPoint, divide), 0,
                     /*mayExceed=*/true, width);
  }
  std::optional<int64_t> zeroPoint = getConstantIntValue(r.zeroPoint);
  if (!zeroPoint)
    return packBytes(r, roundExactly(r, {}), 0, /*mayExceed=*/false, width);
  bool needsNoBound = intrinsics.isX86 ? r.belowHigh->hasAttr(kFitsAttrName)
                                       : isMinMaxWithoutNaN(r.belowHigh);
  return packBytes(r, round(needsNoBound ? t : r.belowHigh->getResult(0)),
                   *zeroPoint, needsNoBound, width);
}

/// `words + zeroPoint` as bytes within the bounds of `r`.
Value RoundingSelector::packBytes(const CodeBounds &r, ArrayRef<Value> words,
                                  int64_t zeroPoint, bool mayExceed,
                                  int64_t width) {
  bool isSigned = r.lowest < 0;
  auto packHalves = [&](size_t first) {
    Value halves = pack(intrinsics.packWords, 16, words[first],
                        words[std::min(first + 1, words.size() - 1)]);
    if (zeroPoint == 0)
      return halves;
    return Value(LLVM::SAddSat::create(b, halves, b.like(halves, zeroPoint)));
  };

  // Packs work within 128 bits, which leaves the four sources interleaved.
  SmallVector<int64_t> order;
  for (int64_t i : llvm::seq(4 * lanes))
    order.push_back(i % lanes / 4 * 16 + i / lanes * 4 + i % 4);
  SmallVector<Value> pieces;
  for (size_t first = 0; first < words.size(); first += 4) {
    Value low = packHalves(first);
    Value high = first + 2 < words.size() ? packHalves(first + 2) : low;
    Value bytes =
        pack(isSigned ? intrinsics.packSigned : intrinsics.packUnsigned, 8, low,
             high);
    Value lowest = b.like(bytes, static_cast<int8_t>(r.lowest));
    bytes = isSigned ? b.max(bytes, lowest)
                     : b.createOrFold<arith::MaxUIOp>(bytes, lowest);
    if (mayExceed) {
      Value highest = b.like(bytes, static_cast<int8_t>(r.highest));
      bytes = isSigned ? b.min(bytes, highest)
                       : b.createOrFold<arith::MinUIOp>(bytes, highest);
    }
    pieces.push_back(b.createOrFold<vector::ShuffleOp>(bytes, bytes, order));
  }
  return joinVectors(b, pieces, width);
}

/// If a fused user extends the byte to 32 bits again, gives it the value from
/// before the truncation.
static void skipByteRoundTrips(arith::TruncIOp narrowing, const CodeBounds &r) {
  for (Operation *user : llvm::make_early_inc_range(narrowing->getUsers())) {
    bool keepsValue = (isa<arith::ExtSIOp>(user) && r.highest <= INT8_MAX) ||
                      (isa<arith::ExtUIOp>(user) && r.lowest >= 0);
    if (keepsValue &&
        user->getResult(0).getType() == narrowing.getIn().getType())
      user->getResult(0).replaceAllUsesWith(narrowing.getIn());
  }
}

/// For the fused users of a requantization, such as a residual add, which take
/// its 32-bit results.
static void clampAsIntegers(arith::TruncIOp narrowing, const Requantization &r,
                            const CpuTarget &target) {
  Value results = narrowing.getIn();
  if (results.hasOneUse() || !r.belowHigh->hasAttr(kFitsAttrName) ||
      !getConstantIntValue(r.zeroPoint))
    return;
  if (auto sum = results.getDefiningOp<arith::AddIOp>())
    results = sum.getLhs();
  RoundingSelector selector(results.getDefiningOp(), target);
  results.replaceAllUsesWith(
      joinVectors(selector.b, selector.roundThenClamp(r),
                  cast<VectorType>(results.getType()).getNumElements()));
}

/// `minps` and `maxps` are a comparison and a select. LLVM spends five
/// instructions on `minnum`, even where it is told that there is no NaN.
static void selectBound(Operation *op) {
  ScalarBuilder b(op->getLoc(), op);
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  Value keepsLeft =
      isa<arith::MinNumFOp>(op) ? b.less(lhs, rhs) : b.less(rhs, lhs);
  op->getResult(0).replaceAllUsesWith(b.select(keepsLeft, lhs, rhs));
}

/// `fminnm` and `fmaxnm` may give a zero of another sign than a select does, so
/// they are only for `floats` that are about to be rounded.
static Value selectArmBounds(ScalarBuilder &b, Value floats) {
  Operation *op = floats.getDefiningOp();
  if (!isMinMaxWithoutNaN(op))
    return floats;
  Value lhs = selectArmBounds(b, op->getOperand(0)), rhs = op->getOperand(1);
  auto flags = LLVM::FastmathFlags::nnan;
  if (isa<arith::MinNumFOp>(op))
    return LLVM::MinNumOp::create(b, lhs, rhs, flags);
  return LLVM::MaxNumOp::create(b, lhs, rhs, flags);
}

void qops::selectRoundings(Operation *root, const CpuTarget &target) {
  auto getWidth = [](Value v) {
    return cast<VectorType>(v.getType()).getNumElements();
  };

  root->walk([&](arith::TruncIOp op) {
    if (!getElementTypeOrSelf(op.getType()).isInteger(8))
      return;
    RoundingSelector selector(op, target);
    auto replace = [&](const auto &match) {
      skipByteRoundTrips(op, match);
      op.replaceAllUsesWith(selector.narrow(match, getWidth(op)));
    };
    if (auto requantization = matchRequantization(selector.b, op.getIn())) {
      replace(*requantization);
      if (target.hasSparePipes)
        clampAsIntegers(op, *requantization, target);
    } else if (auto saturation = matchSaturation(op.getIn())) {
      replace(*saturation);
    }
  });
  root->walk([&](arith::FPToSIOp op) {
    if (Value floats = matchRounded(op)) {
      RoundingSelector selector(op, target);
      if (!target.isX86())
        floats = selectArmBounds(selector.b, floats);
      op.replaceAllUsesWith(
          joinVectors(selector.b, selector.round(floats), getWidth(op)));
    }
  });
  root->walk([](Operation *op) {
    if (isMinMaxWithoutNaN(op))
      selectBound(op);
  });
}
