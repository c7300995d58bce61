//===- SelectInstructions.cpp - What LLVM would not choose by itself ------===//

#include "AmxInstructions.h"
#include "Codegen/CPU/PassDialects.h"
#include "Codegen/CPU/VectorPieces.h"
#include "Codegen/Common/TargetOption.h"
#include "DotInstructions.h"
#include "EmulatedFma.h"
#include "LookupInstructions.h"
#include "PowerOfTwoVectors.h"
#include "RoundingInstructions.h"
#include "WideProducts.h"
#include "qops/Dialect/IR/StepAttributes.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {
#define GEN_PASS_DEF_SELECTINSTRUCTIONSPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static void hideFromUsers(Value vector) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(vector.getUses()));
  OpBuilder b(vector.getDefiningOp()->getNextNode());
  Value hidden = hideOrigin(b, vector);
  for (OpOperand *use : uses)
    use->set(hidden);
}

/// LLVM would mask bytes before it widens them, and so widen them once for each
/// mask.
static void keepWidened(arith::ExtUIOp op) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type || type.getRank() != 1 || !type.getElementType().isInteger(32) ||
      op->hasOneUse() ||
      llvm::none_of(op->getUsers(), llvm::IsaPred<arith::AndIOp>))
    return;
  hideFromUsers(op);
}

/// LLVM would merge the shuffle that zero-pads bytes to a full register with
/// the shuffles that follow, and LLVM 22 can loop forever on the result.
static void keepFilled(vector::ShuffleOp op, const CpuTarget &target) {
  VectorType type = op.getResultVectorType();
  if (type.getElementType().isInteger(8) && type.getRank() == 1 &&
      8 * type.getNumElements() == target.vectorBits &&
      op.getV1VectorType() != type && matchPattern(op.getV2(), m_Zero()))
    hideFromUsers(op);
}

/// Of two zeros, LLVM's `maxnum` and `minnum` give either one on x86. So this
/// reduces with `maximumf`, which orders them, and hides each NaN from it.
static void orderReducedZeros(vector::ReductionOp op) {
  using Kind = vector::CombiningKind;
  if ((op.getKind() != Kind::MAXNUMF && op.getKind() != Kind::MINNUMF) ||
      op.getFastmath() != arith::FastMathFlags::none)
    return;
  ScalarBuilder b(op.getLoc(), op);
  Value extreme = b.clone(*op)->getResult(0);
  for (OpOperand &operand : op->getOpOperands()) {
    Value x = operand.get(), filler = extreme;
    if (isa<VectorType>(x.getType()))
      filler = vector::BroadcastOp::create(b, x.getType(), extreme);
    operand.set(b.select(b.equal(x, x), x, filler));
  }
  op.setKind(op.getKind() == Kind::MAXNUMF ? Kind::MAXIMUMF : Kind::MINIMUMF);
}

namespace {
struct SelectInstructionsPass
    : qops::impl::SelectInstructionsPassBase<SelectInstructionsPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> cpu = lookupTarget<CpuTarget>(target, getOperation());
    if (failed(cpu))
      return signalPassFailure();
    getOperation().walk([&](vector::ShuffleOp op) { keepFilled(op, *cpu); });
    selectDots(getOperation(), *cpu, emulate);
    selectTileInstructions(getOperation(), emulate);
    getOperation().walk(keepWidened);
    // Zen 1 reads memory a sixth faster if what it reads stays out of L2.
    getOperation().walk([&](memref::PrefetchOp op) {
      if (cpu->isEarlyZen && op->hasAttr(kStreamedAttrName))
        op.setLocalityHint(0);
    });
    selectWideProducts(getOperation(), *cpu);
    getOperation().walk(orderReducedZeros);
    if (!emulate) {
      selectLookups(getOperation(), *cpu);
      selectRoundings(getOperation(), *cpu);
    }
    if (cpu->isX86() && !cpu->has("fma"))
      emulateFmas(getOperation());
    if (failed(splitIntoPowersOfTwo(getOperation())))
      signalPassFailure();
  }
};
} // namespace
