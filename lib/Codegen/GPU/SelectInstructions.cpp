//===- SelectInstructions.cpp - Math ops as GPU instructions --------------===//
//
// Kernels do not link libdevice. Functions that IEEE 754 defines exactly become
// instructions, and any other function that `--qops-expand-math` has left is an
// error.
//
// Conversions between integers and floats run at a quarter of the rate of an
// addition, or less. Adding 1.5 * 2^23 to a smaller float rounds it to even and
// leaves the integer in its low bits, and the same works backwards.
//
//===----------------------------------------------------------------------===//

#include "PassDialects.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "qops/Builders/ScalarBuilder.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUSELECTINSTRUCTIONSPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

constexpr double kShift = 0x1.8p23, kLargestShifted = 0x1p21;
constexpr int64_t kShiftBits = 0x4B400000;

static bool isSmallConstant(Value value) {
  APFloat real(0.0F);
  APInt integer;
  if (matchPattern(value, m_ConstantFloat(&real)))
    return std::abs(real.convertToDouble()) <= kLargestShifted;
  return matchPattern(value, m_ConstantInt(&integer)) && integer.isIntN(16);
}

/// Whether `value` is a byte, or a few bits of one, minus a zero point.
static bool isSmallInteger(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op))
    return getElementTypeOrSelf(op->getOperand(0)).getIntOrFloatBitWidth() <=
           16;
  if (auto masked = dyn_cast_if_present<arith::AndIOp>(op))
    return masked.getLhs().getDefiningOp<arith::ExtUIOp>() &&
           isSmallInteger(masked.getLhs());
  return isa_and_present<arith::SubIOp>(op) &&
         isSmallInteger(op->getOperand(0)) &&
         isSmallConstant(op->getOperand(1));
}

static bool isBetweenWords(Value floats, Value integers) {
  return getElementTypeOrSelf(floats).isF32() &&
         getElementTypeOrSelf(integers).isInteger(32);
}

/// If `rounded` is `fptosi(roundeven(x))` and `x` is clamped to small constant
/// bounds, returns `x`; else null.
static Value matchRounding(Value rounded) {
  auto conversion = rounded.getDefiningOp<arith::FPToSIOp>();
  auto rounding = conversion
                      ? conversion.getIn().getDefiningOp<math::RoundEvenOp>()
                      : nullptr;
  auto floor = rounding
                   ? rounding.getOperand().getDefiningOp<arith::MaxNumFOp>()
                   : nullptr;
  auto ceiling =
      floor ? floor.getLhs().getDefiningOp<arith::MinNumFOp>() : nullptr;
  return ceiling && isBetweenWords(floor, rounded) &&
                 isSmallConstant(floor.getRhs()) &&
                 isSmallConstant(ceiling.getRhs())
             ? floor
             : Value();
}

static LogicalResult roundByAdding(arith::FPToSIOp op,
                                   PatternRewriter &rewriter) {
  Value real = matchRounding(op);
  if (!real)
    return rewriter.notifyMatchFailure(
        op, "does not round between constant bounds");
  ScalarBuilder b(op.getLoc(), rewriter);
  Value shifted = b.add(real, b.constant(real.getType(), kShift));
  rewriter.replaceOp(
      op,
      b.add(arith::BitcastOp::create(b, op.getType(), shifted), -kShiftBits));
  return success();
}

/// The rounding addition can also add an even zero point, which changes no tie.
/// For an odd `z`, the byte `r + z` is the complement of `(255 - z) - r`.
static void requantizeByAdding(arith::TruncIOp op) {
  auto sum = op.getIn().getDefiningOp<arith::AddIOp>();
  Value real = sum ? matchRounding(sum.getLhs()) : Value();
  APInt constant;
  if (!real || !getElementTypeOrSelf(op).isInteger(8) ||
      !matchPattern(sum.getRhs(), m_ConstantInt(&constant)))
    return;
  ScalarBuilder b(op.getLoc(), op);
  auto zeroPoint = static_cast<uint8_t>(constant.getZExtValue());
  bool isOdd = zeroPoint % 2 != 0;
  Value shift = b.constant(
      real.getType(), kShift + (isOdd ? UINT8_MAX - zeroPoint : zeroPoint));
  Value bits = arith::BitcastOp::create(
      b, sum.getType(), isOdd ? b.sub(shift, real) : b.add(real, shift));
  Value byte = b.convert(bits, b.getI8Type());
  op.replaceAllUsesWith(isOdd ? arith::XOrIOp::create(b, byte, b.like(byte, -1))
                              : byte);
}

static LogicalResult convertBySubtracting(arith::SIToFPOp op,
                                          PatternRewriter &rewriter) {
  if (!isBetweenWords(op, op.getIn()) || !isSmallInteger(op.getIn()))
    return rewriter.notifyMatchFailure(op, "is not of a small integer");
  ScalarBuilder b(op.getLoc(), rewriter);
  Value shifted =
      arith::BitcastOp::create(b, op.getType(), b.add(op.getIn(), kShiftBits));
  rewriter.replaceOp(op, b.sub(shifted, b.constant(op.getType(), kShift)));
  return success();
}

/// Upstream's conversion to NVVM would call libdevice for these, and refuses
/// the LLVM dialect's own ops for them.
static StringRef getIntrinsic(Operation *op) {
  return TypeSwitch<Operation *, StringRef>(op)
      .Case([](arith::MaxNumFOp) { return "llvm.maxnum"; })
      .Case([](arith::MinNumFOp) { return "llvm.minnum"; })
      .Case([](math::AbsFOp) { return "llvm.fabs"; })
      .Case([](math::CeilOp) { return "llvm.ceil"; })
      .Case([](math::CopySignOp) { return "llvm.copysign"; })
      .Case([](math::FloorOp) { return "llvm.floor"; })
      .Case([](math::FmaOp) { return "llvm.fma"; })
      .Case([](math::RoundEvenOp) { return "llvm.roundeven"; })
      .Case([](math::RoundOp) { return "llvm.round"; })
      .Case([](math::SqrtOp) { return "llvm.sqrt"; })
      .Case([](math::TruncOp) { return "llvm.trunc"; })
      .Default(StringRef());
}

static WalkResult selectIntrinsic(Operation *op) {
  if (StringRef name = getIntrinsic(op); !name.empty()) {
    IRRewriter rewriter(op);
    rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
        op, op->getResult(0).getType(), rewriter.getStringAttr(name),
        op->getOperands());
    return WalkResult::advance();
  }
  bool isInstruction =
      isa<math::AbsIOp, math::CountLeadingZerosOp, math::CountTrailingZerosOp,
          math::CtPopOp, math::IsFiniteOp, math::IsNaNOp>(op);
  if (isa<arith::RemFOp>(op) ||
      (isa<math::MathDialect>(op->getDialect()) && !isInstruction))
    return op->emitOpError() << "on " << getElementTypeOrSelf(op->getOperand(0))
                             << " cannot be compiled for a GPU";
  return WalkResult::advance();
}

namespace {
struct GpuSelectInstructionsPass
    : qops::impl::GpuSelectInstructionsPassBase<GpuSelectInstructionsPass> {
  void runOnOperation() override {
    getOperation().walk(requantizeByAdding);
    RewritePatternSet patterns(&getContext());
    patterns.add(roundByAdding).add(convertBySubtracting);
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))) ||
        getOperation().walk(selectIntrinsic).wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
