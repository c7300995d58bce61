//===- UnpackRows.cpp - Sums of codes narrower than a byte ----------------===//
//
// Unpacking 4-bit codes into lanes in order takes a shuffle, a widening, a
// shift and a mask. A sum over rows is linear, so most of that can move after
// the loop:
//
//   for each row:  sums += f32(bytes[i / 2] >> i % 2 * 4 & 15) * scale
//     =>
//   for each row:  low += f32(bytes & 15) * scale;  all += f32(bytes) * scale
//   sums = interleave(low, (all - low) / 16)
//
// The low codes are a small part of `all`, so the subtraction adds little
// error.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/PassDialects.h"
#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {
#define GEN_PASS_DEF_UNPACKROWSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
/// A loop-carried value that starts at zero and adds `codes * scale` in each
/// iteration.
struct CodeSum {
  unsigned carried = 0;
  Value bytes, scale;
  int64_t bits = 0;
};
} // namespace

/// Matches `codes` as the unpacking of all the 2- or 4-bit codes in a vector of
/// bytes, and sets `sum.bytes` and `sum.bits`.
static bool matchCodes(Value codes, CodeSum &sum) {
  Value spread, shifts;
  APInt mask;
  auto widened = m_Op<arith::ExtUIOp>(matchers::m_Any(&spread));
  auto shifted = m_Op<arith::ShRUIOp>(widened, matchers::m_Any(&shifts));
  DenseIntElementsAttr amounts;
  if (!matchPattern(codes, m_Op<arith::SIToFPOp>(m_Op<arith::AndIOp>(
                               shifted, m_ConstantInt(&mask)))) ||
      !matchPattern(shifts, m_Constant(&amounts)) ||
      !(mask.isMask(2) || mask.isMask(4)))
    return false;
  auto shuffle = spread.getDefiningOp<vector::ShuffleOp>();
  if (!shuffle || !getElementTypeOrSelf(spread).isInteger(8))
    return false;
  sum.bytes = shuffle.getV1();
  sum.bits = mask.countr_one();
  int64_t count = shuffle.getV1VectorType().getNumElements() * 8 / sum.bits;
  return amounts.size() == count &&
         llvm::all_of(llvm::seq(count), [&](int64_t i) {
           return shuffle.getMask()[i] == i * sum.bits / 8 &&
                  amounts.getValues<APInt>()[i] == i * sum.bits % 8;
         });
}

static std::optional<CodeSum> matchCodeSum(scf::ForOp loop) {
  for (auto [index, initial, carried, next] :
       llvm::enumerate(loop.getInits(), loop.getRegionIterArgs(),
                       loop.getYieldedValues())) {
    auto fma = next.getDefiningOp<math::FmaOp>();
    auto type = dyn_cast<VectorType>(next.getType());
    if (!fma || !type || type.getRank() != 1 || fma.getC() != carried ||
        !carried.hasOneUse() || !next.hasOneUse() ||
        !matchPattern(initial, m_PosZeroFloat()))
      continue;
    auto splat = fma.getB().getDefiningOp<vector::BroadcastOp>();
    CodeSum sum;
    if (!splat || !splat.getSourceType().isF32() ||
        !matchCodes(fma.getA(), sum))
      continue;
    sum.carried = index;
    sum.scale = splat.getSource();
    return sum;
  }
  return std::nullopt;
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

static scf::ForOp unpack(scf::ForOp loop, const CodeSum &sum) {
  ScalarBuilder b(loop.getLoc(), loop);
  auto type = cast<VectorType>(sum.bytes.getType()).clone(b.getF32Type());
  SmallVector<Value> zeros(8 / sum.bits, b.constant(type, 0));
  loop = replaceCarried(b, loop, sum.carried, zeros, [&](ValueRange sums) {
    Value bytes = b.convert(sum.bytes, b.getI32Type(), /*isSigned=*/false);
    Value scale = vector::BroadcastOp::create(b, type, sum.scale);
    SmallVector<Value> next;
    for (auto [slot, partial] : llvm::enumerate(sums)) {
      int64_t mask = (1 << (slot + 1) * sum.bits) - 1;
      Value upToSlot =
          mask == UINT8_MAX ? bytes : b.both(bytes, b.like(bytes, mask));
      next.push_back(math::FmaOp::create(b, b.toF32(upToSlot), scale, partial));
    }
    return next;
  });

  SmallVector<Value> slots(loop.getResults().take_back(zeros.size()));
  for (size_t slot = slots.size() - 1; slot > 0; --slot)
    slots[slot] =
        b.div(b.sub(slots[slot], slots[slot - 1]), 1 << slot * sum.bits);
  for (size_t half = slots.size() / 2; half > 0; half /= 2)
    for (size_t slot : llvm::seq(half))
      slots[slot] =
          vector::InterleaveOp::create(b, slots[slot], slots[slot + half]);
  loop.getResult(sum.carried).replaceAllUsesWith(slots.front());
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
    getOperation().walk([&](scf::ForOp loop) {
      if (std::optional<CodeSum> sum = matchCodeSum(loop))
        widenTogether(unpack(loop, *sum));
    });
  }
};
} // namespace
