//===- BoundRoundings.cpp - Roundings that cannot overflow ----------------===//
//
// In `min(f32(sum) * m, high)` with every `m` below 1, the product fits an
// `i32`. Its conversion then needs no clamp, and saturating packs can do the
// rest. This pass marks each such `min`, before bufferization hides the
// constants.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/PassDialects.h"
#include "qops/Dialect/IR/Constants.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qops {
#define GEN_PASS_DEF_BOUNDROUNDINGSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// The largest magnitude in an `f32` constant; else infinity.
static double boundConstant(Value value) {
  if (FloatAttr scalar; matchPattern(value, m_Constant(&scalar)))
    return std::abs(scalar.getValueAsDouble());
  // A table of parameters is small, and anything else is not worth reading.
  auto type = dyn_cast<RankedTensorType>(value.getType());
  std::optional<ConstantData> data;
  if (type && type.getRank() == 1)
    data = ConstantData::of(value);
  if (!data)
    return INFINITY;
  double largest = 0;
  for (float element : data->getElements<float>())
    largest = std::isnan(element)
                  ? INFINITY
                  : std::max<double>(largest, std::abs(element));
  return largest;
}

/// The operand whose elements `argument` holds, in the body of a linalg op or
/// in an epilogue; else null.
static Value findOperand(BlockArgument argument) {
  Operation *owner = argument.getOwner()->getParentOp();
  unsigned number = argument.getArgNumber();
  ValueRange inputs;
  if (auto generic = dyn_cast<linalg::GenericOp>(owner)) {
    inputs = generic.getInputs();
  } else if (auto contraction = dyn_cast<qkernel::PackedContractOp>(owner);
             contraction && number > 0) {
    inputs = contraction.getEpilogueInputs();
    // The sum comes first.
    --number;
  }
  return number < inputs.size() ? inputs[number] : Value();
}

/// An upper bound on the magnitude of an `i32`, which is small for a byte less
/// a constant zero point.
static double boundInteger(Value value) {
  APInt zeroPoint(32, 0);
  if (auto centered = value.getDefiningOp<arith::SubIOp>();
      centered && matchPattern(centered.getRhs(), m_ConstantInt(&zeroPoint)))
    value = centered.getLhs();
  Operation *source = value.getDefiningOp();
  bool isByte = isa_and_present<arith::ExtUIOp, arith::ExtSIOp>(source) &&
                source->getOperand(0).getType().isInteger(8);
  return isByte ? UINT8_MAX + std::abs(zeroPoint.signedRoundToDouble())
                : 0x1p31;
}

/// An upper bound on the magnitude of an `f32`, ignoring rounding errors;
/// infinity or NaN if none is found within `depth` ops.
static double bound(Value value, int depth) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Value operand = findOperand(argument);
    return operand ? boundConstant(operand) : INFINITY;
  }
  Operation *source = value.getDefiningOp();
  auto operand = [&](unsigned index) {
    return depth > 0 ? bound(source->getOperand(index), depth - 1) : INFINITY;
  };
  return TypeSwitch<Operation *, double>(source)
      .Case([](arith::SIToFPOp conversion) {
        Value integer = conversion.getIn();
        return integer.getType().isInteger(32) ? boundInteger(integer)
                                               : INFINITY;
      })
      .Case([&](arith::MulFOp) { return operand(0) * operand(1); })
      .Case([&](math::FmaOp) { return operand(0) * operand(1) + operand(2); })
      .Default([&](Operation *) { return boundConstant(value); });
}

namespace {
struct BoundRoundingsPass
    : qops::impl::BoundRoundingsPassBase<BoundRoundingsPass> {
  void runOnOperation() override {
    constexpr double kLimit = 0.999 * INT32_MAX;
    constexpr int kDepth = 2;
    getOperation().walk([&](arith::MinNumFOp ceiling) {
      if (isa<linalg::GenericOp, qkernel::PackedContractOp>(
              ceiling->getParentOp()) &&
          ceiling.getType().isF32() && bound(ceiling.getLhs(), kDepth) < kLimit)
        ceiling->setDiscardableAttr(kFitsAttrName,
                                    UnitAttr::get(&getContext()));
    });
  }
};
} // namespace
