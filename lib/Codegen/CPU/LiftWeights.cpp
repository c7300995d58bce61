//===- LiftWeights.cpp - Constant weights as arguments --------------------===//
//
//   @f(%x) { %w = constant; contract %x, %w }
//     =>  @f(%x, %w {qops.constant}) { contract %x, %w }
//
// This runs between selection and packing, so each schedule has been chosen
// for the weights' values.
//
//===----------------------------------------------------------------------===//

#include "LiftWeights.h"

#include "Codegen/Common/Contraction.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qops/Codegen/Library.h"
#include "qops/Codegen/Prepared.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

bool qops::isWorthLifting(Value weights) {
  constexpr size_t kLeastLiftedBytes = 8 << 10;
  return isa<RankedTensorType>(weights.getType()) &&
         isStaticConstant(weights) &&
         ConstantData::of(weights)->getBytes().size() >= kLeastLiftedBytes;
}

/// Whether the schedule of `op` lets its weights be packed without knowing
/// their values.
static bool canPackLater(qkernel::ContractOp op) {
  auto direct = dyn_cast_if_present<qkernel::DirectAttr>(op.getScheduleAttr());
  auto depthwise =
      dyn_cast_if_present<qkernel::DepthwiseAttr>(op.getScheduleAttr());
  return op.getScheduleAttr() &&
         !(direct && (direct.getHalfWeights() || direct.getPaired())) &&
         !(depthwise && depthwise.getInstruction() == "vpmaddubsw");
}

/// Returns the values of the new arguments.
static SmallVector<Attribute> liftWeights(func::FuncOp function) {
  Builder b(function);
  SmallVector<Attribute> values;
  DenseMap<Value, Value> arguments;
  // Any other use, such as a gather from the same table, keeps the constant.
  auto lift = [&](OpOperand &operand) {
    Value weights = operand.get();
    if (!isWorthLifting(weights))
      return;
    Value &argument = arguments[weights];
    if (!argument) {
      auto type = cast<RankedTensorType>(weights.getType());
      values.push_back(getConstantAttr(
          type, ConstantData::of(weights)->getBytes(), "lifted"));
      (void)function.insertArgument(function.getNumArguments(), type,
                                    b.getDictionaryAttr(b.getNamedAttr(
                                        kConstantAttrName, b.getUnitAttr())),
                                    weights.getLoc());
      argument = function.getArguments().back();
    }
    operand.set(argument);
  };
  function.walk([&](qkernel::ContractOp op) {
    if (canPackLater(op))
      lift(op.getWeightsMutable());
  });
  function.walk([&](qkernel::BlockContractOp op) {
    if (op.getLayout())
      return;
    lift(op.getWeightsMutable());
    lift(op.getScalesMutable());
    llvm::for_each(op.getZeroPointsMutable(), lift);
  });
  return values;
}

namespace {
struct LiftWeightsPass : PassWrapper<LiftWeightsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LiftWeightsPass)

  void runOnOperation() override {
    ModuleOp module = getOperation();
    NamedAttrList lifted;
    for (auto function : module.getOps<func::FuncOp>()) {
      // Only such a function can be split into a prepare function and the rest.
      if (!function.isPublic() ||
          !SymbolTable::symbolKnownUseEmpty(function, module) ||
          module.lookupSymbol(
              PreparedInterface::getPrepareName(function.getName())))
        continue;
      lifted.set(function.getName(),
                 ArrayAttr::get(&getContext(), liftWeights(function)));
    }
    module->setAttr(kLiftedAttrName, lifted.getDictionary(&getContext()));
  }
};
} // namespace

std::unique_ptr<Pass> qops::createLiftWeightsPass() {
  return std::make_unique<LiftWeightsPass>();
}
