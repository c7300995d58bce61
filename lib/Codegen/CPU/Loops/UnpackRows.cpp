//===- UnpackRows.cpp - Sums of codes narrower than a byte ----------------===//
//
// A bag defines the sum of a 4-bit or 2-bit code as a difference: that of the
// byte up to and with the code, less that of the bits below it. Neighbouring
// columns share those sums, so the loop over rows needs only one for each code
// of a byte, and no shuffle:
//
//   for each row:  upper += f32(bytes[i / 2] & [15, 255][i % 2]) * scale
//                  lower += f32(bytes[i / 2] & [0, 15][i % 2]) * scale
//   sums = i % 2 == 0 ? upper : (upper - lower) / 16
//     =>
//   for each row:  low += f32(bytes & 15) * scale;  all += f32(bytes) * scale
//   sums = interleave(low, (all - low) / 16)
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/PassDialects.h"
#include "Codegen/CPU/VectorPieces.h"
#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {
#define GEN_PASS_DEF_UNPACKROWSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
/// A result of a loop that starts at zero, and adds `f32(bytes & masks) *
/// scale` in each iteration.
struct MaskedSum {
  OpResult result;
  /// Repeats each byte for each of its codes.
  vector::ShuffleOp spread;
  Value scale;
  DenseIntElementsAttr masks;
};

/// The sums of all the codes in a vector of bytes.
struct CodeSum {
  arith::SelectOp result;
  MaskedSum upper, lower;
  int64_t bits = 0;
};
} // namespace

static std::optional<MaskedSum> matchMaskedSum(Value value) {
  auto loop = value.getDefiningOp<scf::ForOp>();
  if (!loop)
    return std::nullopt;
  MaskedSum sum;
  sum.result = cast<OpResult>(value);
  unsigned index = sum.result.getResultNumber();
  Value carried = loop.getRegionIterArg(index), spread;
  auto fma = loop.getYieldedValues()[index].getDefiningOp<math::FmaOp>();
  auto masked = m_Op<arith::AndIOp>(
      m_Op<arith::ExtUIOp>(matchers::m_Any(&spread)), m_Constant(&sum.masks));
  if (!fma || fma.getC() != carried || !carried.hasOneUse() ||
      !fma->hasOneUse() ||
      !matchPattern(loop.getInits()[index], m_PosZeroFloat()) ||
      !matchPattern(fma.getA(), m_Op<arith::SIToFPOp>(masked)))
    return std::nullopt;
  auto splat = fma.getB().getDefiningOp<vector::BroadcastOp>();
  sum.spread = spread.getDefiningOp<vector::ShuffleOp>();
  if (!splat || !splat.getSourceType().isF32() || !sum.spread ||
      !getElementTypeOrSelf(spread).isInteger(8))
    return std::nullopt;
  sum.scale = splat.getSource();
  return sum;
}

static std::optional<CodeSum> matchCodeSum(arith::SelectOp op) {
  auto type = dyn_cast<VectorType>(op.getType());
  DenseIntElementsAttr isFirst;
  DenseFPElementsAttr divisors;
  Value subtracted;
  auto difference = m_Op<arith::SubFOp>(matchers::m_Val(op.getTrueValue()),
                                        matchers::m_Any(&subtracted));
  if (!type || type.getRank() != 1 ||
      !matchPattern(op.getCondition(), m_Constant(&isFirst)) ||
      !matchPattern(op.getFalseValue(),
                    m_Op<arith::DivFOp>(difference, m_Constant(&divisors))))
    return std::nullopt;
  std::optional<MaskedSum> upper = matchMaskedSum(op.getTrueValue());
  std::optional<MaskedSum> lower = matchMaskedSum(subtracted);
  if (!upper || !lower || upper->spread != lower->spread ||
      upper->scale != lower->scale || !subtracted.hasOneUse() ||
      !op.getTrueValue().hasNUses(2) ||
      upper->result.getOwner() != lower->result.getOwner())
    return std::nullopt;

  int64_t bits = upper->masks.getValues<APInt>()[0].countr_one();
  int64_t count = type.getNumElements();
  auto isCode = [&](int64_t i) {
    int64_t shift = i * bits % 8;
    return upper->spread.getMask()[i] == i * bits / 8 &&
           upper->masks.getValues<APInt>()[i] == (1 << (shift + bits)) - 1 &&
           lower->masks.getValues<APInt>()[i] == (1 << shift) - 1 &&
           isFirst.getValues<bool>()[i] == (shift == 0) &&
           divisors.getValues<APFloat>()[i].isExactlyValue(1 << shift);
  };
  if ((bits != 2 && bits != 4) ||
      count * bits != 8 * upper->spread.getV1VectorType().getNumElements() ||
      !llvm::all_of(llvm::seq(count), isCode))
    return std::nullopt;
  return CodeSum{op, *upper, *lower, bits};
}

/// Gives `loop` more carried values, which start as `initial` and which `step`
/// updates. The one at `index` is then passed through unchanged. Leaves `b`
/// after the loop.
static scf::ForOp
replaceCarried(ScalarBuilder &b, scf::ForOp loop, unsigned index,
               ValueRange initial,
               function_ref<SmallVector<Value>(ValueRange)> step) {
  IRRewriter rewriter(b);
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, initial, /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &inside, Location, ArrayRef<BlockArgument> carried) {
        b.restoreInsertionPoint(inside.saveInsertionPoint());
        return step(carried);
      }));
  loop.getBody()->getTerminator()->setOperand(index,
                                              loop.getRegionIterArg(index));
  b.setInsertionPointAfter(loop);
  return loop;
}

static scf::ForOp unpack(CodeSum sum) {
  auto loop = cast<scf::ForOp>(sum.upper.result.getOwner());
  ScalarBuilder b(loop.getLoc(), loop);
  Value packed = sum.upper.spread.getV1();
  unsigned upper = sum.upper.result.getResultNumber();
  unsigned lower = sum.lower.result.getResultNumber();
  loop.getBody()->getTerminator()->setOperand(lower,
                                              loop.getRegionIterArg(lower));
  // A piece is finished before the next is widened. With all the bytes in
  // registers at once, AVX2 would spill.
  constexpr int64_t kPieceBytes = 16;
  int64_t width = cast<VectorType>(packed.getType()).getNumElements();
  int64_t lanes = width % kPieceBytes == 0 ? kPieceBytes : width;
  int64_t codesPerByte = 8 / sum.bits;
  auto type = VectorType::get(lanes, b.getF32Type());
  SmallVector<Value> zeros(width / lanes * codesPerByte, b.constant(type, 0));
  loop = replaceCarried(b, loop, upper, zeros, [&](ValueRange sums) {
    Value scale = vector::BroadcastOp::create(b, type, sum.upper.scale);
    SmallVector<Value> next;
    for (Value piece : splitVector(b, packed, lanes)) {
      Value bytes = b.convert(piece, b.getI32Type(), /*isSigned=*/false);
      for (int64_t slot : llvm::seq(codesPerByte)) {
        int64_t mask = (1 << (slot + 1) * sum.bits) - 1;
        Value upToSlot =
            mask == UINT8_MAX ? bytes : b.both(bytes, b.like(bytes, mask));
        next.push_back(math::FmaOp::create(b, b.toF32(upToSlot), scale,
                                           sums[next.size()]));
      }
    }
    return next;
  });

  SmallVector<SmallVector<Value>> pieces(codesPerByte);
  for (auto [i, piece] :
       llvm::enumerate(loop.getResults().take_back(zeros.size())))
    pieces[i % codesPerByte].push_back(piece);
  auto slots = llvm::map_to_vector(pieces, [&](ArrayRef<Value> slot) {
    return joinVectors(b, slot, width);
  });
  for (size_t slot = slots.size() - 1; slot > 0; --slot)
    slots[slot] =
        b.div(b.sub(slots[slot], slots[slot - 1]), 1 << slot * sum.bits);
  for (size_t half = slots.size() / 2; half > 0; half /= 2)
    for (size_t slot : llvm::seq(half))
      slots[slot] =
          vector::InterleaveOp::create(b, slots[slot], slots[slot + half]);
  sum.result.replaceAllUsesWith(slots.front());
  return loop;
}

/// The integer whose low bits are the `f16` that `value` widens; or null.
static Value matchHalf(Value value) {
  Value word;
  auto half =
      m_Op<arith::BitcastOp>(m_Op<arith::TruncIOp>(matchers::m_Any(&word)));
  auto widening = value.getDefiningOp<arith::ExtFOp>();
  return widening && value.getType().isF32() &&
                 widening.getIn().getType().isF16() &&
                 matchPattern(widening.getIn(), half)
             ? word
             : Value();
}

/// A row's `f16` scale and bias share one 32-bit word, which one instruction
/// can widen. If `loop` sums the biases, makes it sum the widened pairs
/// instead.
static void widenTogether(scf::ForOp loop) {
  for (auto [index, initial, carried, next] :
       llvm::enumerate(loop.getInits(), loop.getRegionIterArgs(),
                       loop.getYieldedValues())) {
    auto sum = next.getDefiningOp<arith::AddFOp>();
    Value high = sum ? matchHalf(sum.getRhs()) : Value();
    auto shift = high ? high.getDefiningOp<arith::ShRUIOp>() : nullptr;
    if (!shift || !high.getType().isInteger(32) ||
        !isConstantIntValue(shift.getRhs(), 16) || sum.getLhs() != carried ||
        !carried.hasOneUse() || !next.hasOneUse())
      continue;
    ScalarBuilder b(loop.getLoc(), loop.getContext());
    b.setInsertionPointAfterValue(shift.getLhs());
    Value word = vector::BroadcastOp::create(
        b, VectorType::get(1, b.getI32Type()), shift.getLhs());
    Value pair = b.toF32(
        vector::BitCastOp::create(b, VectorType::get(2, b.getF16Type()), word));
    Value scale = vector::ExtractOp::create(b, pair, 0);
    for (arith::ExtFOp low : loop.getOps<arith::ExtFOp>())
      if (matchHalf(low) == shift.getLhs())
        low.replaceAllUsesWith(scale);

    b.setInsertionPoint(loop);
    Value start = vector::BroadcastOp::create(b, pair.getType(), initial);
    scf::ForOp paired =
        replaceCarried(b, loop, index, start, [&](ValueRange sums) {
          return SmallVector<Value>{b.add(sums.front(), pair)};
        });
    Value biases = vector::ExtractOp::create(b, paired.getResults().back(), 1);
    return paired.getResult(index).replaceAllUsesWith(biases);
  }
}

namespace {
struct UnpackRowsPass : qops::impl::UnpackRowsPassBase<UnpackRowsPass> {
  void runOnOperation() override {
    SmallVector<arith::SelectOp> selects;
    getOperation().walk([&](arith::SelectOp op) { selects.push_back(op); });
    for (arith::SelectOp op : selects)
      if (std::optional<CodeSum> sum = matchCodeSum(op))
        widenTogether(unpack(*sum));
  }
};
} // namespace
