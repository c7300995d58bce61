//===- LiftWeights.cpp - Constant weights as arguments --------------------===//
//
//   @f(%x) { %w = constant; contract %x, %w }
//     =>  @f(%x, %w {qops.constant}) { contract %x, %w }
//
// This runs on linalg, so that all but packing has seen the values. Each
// contraction keeps the best kernel for them that can be packed without them.
//
//===----------------------------------------------------------------------===//

#include "Codegen/CPU/KernelRequests.h"
#include "Codegen/Common/TargetOption.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qops/Codegen/Library.h"
#include "qops/Codegen/Prepared.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;

/// The code that packs smaller weights would be larger than they are.
constexpr size_t kLeastLiftedBytes = 8 << 10;

static bool isLarge(Value weights) {
  return isa<RankedTensorType>(weights.getType()) &&
         isStaticConstant(weights) &&
         ConstantData::of(weights)->getBytes().size() >= kLeastLiftedBytes;
}

/// Returns the values of the new arguments.
static SmallVector<Attribute> liftWeights(func::FuncOp function,
                                          ArrayRef<KernelRequest> requests,
                                          const CpuTarget &target) {
  Builder b(function);
  llvm::SetVector<Value> weights;
  for (const auto &[products, schedule] : requests) {
    if (!isLarge(products.weights.data.value))
      continue;
    std::vector<KernelChoice> ranked =
        rankKernels(products, /*hasLoadTimeWeights=*/false,
                    /*isRequested=*/!schedule.empty(), target);
    if (ranked.empty())
      continue;
    products.op->setDiscardableAttr(
        kRankingAttrName,
        b.getStrArrayAttr(llvm::to_vector_of<StringRef>(
            llvm::map_range(ranked, std::mem_fn(&KernelChoice::name)))));
    weights.insert(products.weights.data.value);
  }

  SmallVector<Attribute> values;
  for (Value weight : weights) {
    auto type = cast<RankedTensorType>(weight.getType());
    std::optional<ConstantData> data = ConstantData::of(weight);
    values.push_back(getConstantAttr(type, data->getBytes(), "lifted"));
    (void)function.insertArgument(
        function.getNumArguments(), type,
        b.getDictionaryAttr(b.getNamedAttr(kConstantAttrName, b.getUnitAttr())),
        weight.getLoc());
    // A table that is also gathered from is still read where it lies.
    weight.replaceUsesWithIf(function.getArguments().back(),
                             [](OpOperand &use) {
                               return use.getOwner()->hasAttr(kRankingAttrName);
                             });
  }
  return values;
}

namespace {
struct LiftWeightsPass : PassWrapper<LiftWeightsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LiftWeightsPass)

  explicit LiftWeightsPass(StringRef target) : target(target) {}

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<CpuTarget> cpu = lookupTarget<CpuTarget>(target, module);
    if (failed(cpu))
      return signalPassFailure();
    NamedAttrList lifted;
    for (auto function : module.getOps<func::FuncOp>()) {
      // Only such a function can be split.
      if (!function.isPublic() ||
          !SymbolTable::symbolKnownUseEmpty(function, module) ||
          module.lookupSymbol(
              PreparedInterface::getPrepareName(function.getName())))
        continue;
      auto requests = getRequests(function);
      if (failed(requests))
        return signalPassFailure();
      lifted.set(function.getName(),
                 ArrayAttr::get(&getContext(),
                                liftWeights(function, *requests, *cpu)));
    }
    module->setAttr(kLiftedAttrName, lifted.getDictionary(&getContext()));
  }

  std::string target;
};
} // namespace

std::unique_ptr<Pass> qops::createLiftWeightsPass(StringRef target) {
  return std::make_unique<LiftWeightsPass>(target);
}
